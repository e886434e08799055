// Why an event has its labels: what each source said of it, and the words and detections behind that.

import { thumbnail } from "./api.js";
import { between, boxStyle, clock, h, middle, percent } from "./dom.js";

const SOURCES = { words: "nouns and verbs", captions: "a caption", plugin: "your plug-in" };
const AGREEMENT = { 0: "the other source says otherwise or nothing", 0.5: "the other source half agrees", 1: "both sources agree" };

export function explain(video, event, labels) {
  const words = (found, text) => found.length ? found.map((word) => h("div.word", {},
    h("span.name", {}, text(word)), h("span.meter", {}, h("span", { style: { width: percent(word.score) } })),
    h("span.quiet", {}, `${word.score.toFixed(2)} · ${word.source}`))) : h("p.quiet", {}, "None.");
  const detections = event.nouns.flatMap((noun) => noun.detections.map((box) => ({ ...box, word: noun.word })));
  const frames = [...Map.groupBy(detections, (box) => box.time_seconds)].sort(([a], [b]) => a - b).slice(0, 6);
  return [
    h("h2", {}, "What each source said"),
    h("p.quiet", {}, `${between(event)} · ${event.kind} event`),
    event.candidates.length ? event.candidates.map((candidate) => hearing(candidate, event, labels)) : h("p.quiet", {}, "Nothing."),
    h("h3", {}, "Nouns"), words(event.nouns, (noun) => noun.word),
    h("h3", {}, "Verbs"), words(event.verbs, (verb) => verb.phrase),
    h("h3", {}, "Detections behind the nouns"),
    frames.length ? h("div.detections", {}, frames.map(([time, boxes]) => h("div", { title: clock(time) }, thumbnail(video, time),
      boxes.map((box) => h("div.box", { style: boxStyle(box) }, h("span", {}, `${box.word} ${box.score.toFixed(2)}`))))))
      : h("p.quiet", {}, "The detector saw none of them. They come from matching words against the frames."),
  ];
}

function hearing(candidate, event, labels) {
  const { source, query, fit, agreement, confidence, veto } = candidate;
  const isItsLabel = (label) => label.query === query && label.start_seconds <= middle(candidate) && middle(candidate) <= label.end_seconds;
  const tag = veto ? h("span.tag.bad", {}, "vetoed") : event.kind === "atomic" && labels.some(isItsLabel) && h("span.tag.good", {}, "label");
  const weighed = [`confidence ${confidence.toFixed(2)}`, fit != null && `${fitInWords(fit)} (${fit.toFixed(1)})`, AGREEMENT[agreement]];
  return h("div.hearing", {},
    h("div.line", {}, h("span.name", { title: query }, query), tag),
    h("span.quiet", {}, [`From ${SOURCES[source]}`, ...(veto ? [veto] : weighed)].filter(Boolean).join(" · ")));
}

const fitInWords = (fit) => `fits the frames ${fit >= 0 ? "well" : fit >= -3 ? "fairly" : "poorly"}`;
