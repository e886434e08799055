// Why an event has its labels: what each source said of it, and the words and detections behind that.

import { thumbnail } from "./api.js";
import { between, boxStyle, clock, h, middle, percent } from "./dom.js";

const SOURCES = { words: "nouns and verbs", captions: "a caption", narration: "the narration", plugin: "your plug-in" };
const AGREEMENT = { 0: "no other source agrees", 0.5: "another source half agrees", 1: "another source agrees" };
const NOUN_SOURCES = {
  detector: "The object detector found it.",
  frames: "The word matches the frames, by the model that search uses.",
  both: "The object detector found it, and the word matches the frames.",
  plugin: "Your plug-in named it.",
};
const VERB_SOURCES = {
  frames: "Of the verbs that go with these nouns, its phrase is among those that match the frames best.",
  verbbert: "A language model guessed it from the nouns, without seeing the frames.",
  plugin: "Your plug-in named it.",
};
const FRAMES_PER_NOUN = 2;

export function explain(video, event, labels) {
  const detections = event.nouns.flatMap((noun) => detectionsOf(video, noun));
  return [
    h("h2", {}, "What each source said"),
    h("p.quiet", {}, `${between(event)} · ${event.kind} event`),
    event.candidates.length ? event.candidates.map((candidate) => hearing(candidate, event, labels)) : h("p.quiet", {}, "Nothing."),
    h("h3", {}, "Nouns"), words(event.nouns, NOUN_SOURCES),
    h("h3", {}, "Verbs"), words(event.verbs, VERB_SOURCES),
    h("h3", {}, "Detections behind the nouns"),
    detections.length ? h("div.detections", {}, detections)
      : h("p.quiet", {}, "The detector saw none of them. They come from matching words against the frames."),
  ];
}

function words(found, meanings) {
  if (!found.length) return h("p.quiet", {}, "None.");
  const sources = Object.entries(meanings).filter(([source]) => found.some((word) => word.source === source));
  return [
    found.map((word) => h("div.word", {},
      h("span.words", {}, word.phrase ?? word.word), h("span.meter", {}, h("span", { style: { width: percent(word.score) } })),
      h("span.quiet", {}, `${word.score.toFixed(2)} · ${word.source}`))),
    h("dl.meanings", {}, sources.map(([source, meaning]) => [h("dt", {}, source), h("dd", {}, meaning)])),
  ];
}

/** The frames that show a noun most surely. Each has that noun's boxes alone, so its name can stand below. */
function detectionsOf(video, { word, detections }) {
  const surestFirst = detections.toSorted((a, b) => b.score - a.score);
  const frames = [...Map.groupBy(surestFirst, (box) => box.time_seconds)].slice(0, FRAMES_PER_NOUN);
  return frames.sort(([a], [b]) => a - b).map(([time, boxes]) => h("figure", {},
    h("div", {}, thumbnail(video, time), boxes.map((box) => h("div.box", { style: boxStyle(box) }))),
    h("figcaption", {}, `${word} ${boxes.map((box) => box.score.toFixed(2)).join(", ")}`, h("span.quiet", {}, ` at ${clock(time)}`))));
}

function hearing(candidate, event, labels) {
  const { source, query, fit, agreement, confidence, veto } = candidate;
  const isItsLabel = (label) => label.query === query && label.start_seconds <= middle(candidate) && middle(candidate) <= label.end_seconds;
  const tag = veto ? h("span.tag.bad", {}, "vetoed") : event.kind === "atomic" && labels.some(isItsLabel) && h("span.tag.good", {}, "label");
  const weighed = [`confidence ${confidence.toFixed(2)}`, fit != null && `${fitInWords(fit)} (${fit.toFixed(1)})`, AGREEMENT[agreement]];
  return h("div.hearing", {},
    h("div.line", {}, h("span.words", {}, query), tag),
    h("span.quiet", {}, [`From ${SOURCES[source]}`, ...(veto ? [veto] : weighed)].filter(Boolean).join(" · ")));
}

const fitInWords = (fit) => `fits the frames ${fit >= 0 ? "well" : fit >= -3 ? "fairly" : "poorly"}`;
