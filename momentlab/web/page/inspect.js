// One window of one video, with what each stage made of it.

import { address, get, go, thumbnail } from "./api.js";
import { between, boxStyle, clock, h, load, middle, notice, percent, placed, prose, put, verdictTag } from "./dom.js";
import { Player } from "./player.js";

const STRIP = 10;

export async function inspect({ asked, library, signal }) {
  const { about, windows, window: place, events, labels, has_word_map: hasWordMap } = await get("video", asked);
  const { video } = about;
  const range = windows[place];
  const player = new Player(signal);
  const detail = h("section.panel");
  const labelOf = (event) => labels.find((label) => label.event_id === event.event_id);
  events.sort((a, b) => a.kind.localeCompare(b.kind) || a.start_seconds - b.start_seconds || a.end_seconds - b.end_seconds);

  const outline = h("div.chosen");
  function choose(event, play) {
    rows.forEach((row, number) => (row.ariaPressed = events[number] === event));
    Object.assign(outline.style, square(event, range));
    player.show(video, event, { range, play });
    const words = hasWordMap && wordMap(video, asked.q ?? labelOf(event)?.query ?? "", range);
    put(detail, explain(video, event, labelOf(event)), words);
  }
  const rows = events.map((event) => h("button.event", { onclick: () => choose(event, true) },
    h("span.track", {}, h(`span.${event.kind}`, { style: placed(event, range) })),
    h(labelOf(event) ? "span.name" : "span.name.quiet", {}, labelOf(event)?.query ?? event.verbs[0]?.phrase ?? "no words"), verdictTag(labelOf(event))));

  const seconds = Number(asked.seconds ?? 0);
  const first = events.find((event) => event.start_seconds <= seconds && seconds < event.end_seconds) ?? events[0];
  if (first) choose(first, false);
  else player.show(video, range, { range, play: false });

  const times = Array.from({ length: STRIP }, (_, n) => range.start_seconds + ((n + 0.5) / STRIP) * (range.end_seconds - range.start_seconds));
  const strip = times.map((time) => h("button", { "aria-label": `Go to ${clock(time)}`, onclick: () => player.seek(time) }, thumbnail(video, time, 200)));
  const matrix = h("div.matrix", {}, h("img", { src: address("/api/matrix", { video, ...range }), alt: "How alike each pair of frames is" }),
    events.filter((event) => event.kind === "atomic").map((event) => h("div", { style: square(event, range) })), first && outline);
  const chooser = h("select", { "aria-label": "Window", onchange: ({ target }) => go(address("/video", { video, seconds: target.value })) },
    windows.map((span, number) => h("option", { value: middle(span), selected: number === place }, between(span))));
  const apart = labels.filter((label) => !events.some((event) => event.event_id === label.event_id));
  return [
    h("div.title", {}, h("h1", {}, video), h("span.quiet", {}, clock(about.duration_seconds), about.width && ` · ${about.width} × ${about.height}`),
      about.reason && h("span.tag.warn", {}, about.reason), windows.length > 1 && chooser,
      h("a.button", { href: address("/search", { video }) }, "Search in it"), h("a.button", { href: address("/review", { video }) }, "Review its labels")),
    h("div.strip", {}, strip),
    h("div.split.even", {},
      h("section.panel", {}, player.element),
      h("section.panel", {}, h("h2", {}, "Similarity of frames"), library.tables.includes("embeddings") && matrix,
        h("p.quiet", {}, "Brighter is more alike. Squares are the atomic events, and the orange one is chosen.")),
      h("section.panel", {}, h("h2", {}, "Events"), rows.length ? rows : notice("No events yet", prose("Run `momentlab run`.")),
        apart.length > 0 && h("h3", {}, "Other corrections"),
        apart.map((label) => h("p.line", {}, h("span.name", {}, `${between(label)}  ${label.query}`), verdictTag(label)))),
      first && detail),
  ];
}

function square(span, range) {
  const { left, width } = placed(span, range);
  return { left, top: left, width, height: width };
}

function explain(video, event, label) {
  const words = (found, text) => found.length ? found.map((word) => h("div.word", {},
    h("span.name", {}, text(word)), h("span.meter", {}, h("span", { style: { width: percent(word.score) } })),
    h("span.quiet", {}, `${word.score.toFixed(2)} · ${word.source}`))) : h("p.quiet", {}, "None.");
  const detections = event.nouns.flatMap((noun) => noun.detections.map((box) => ({ ...box, word: noun.word })));
  const frames = [...Map.groupBy(detections, (box) => box.time_seconds)].sort(([a], [b]) => a - b).slice(0, 6);
  return [
    h("h2", {}, label?.query ?? "Not kept as a label"),
    h("p.quiet", {}, `${between(event)} · ${event.kind} event`, label?.confidence != null && ` · confidence ${label.confidence.toFixed(2)}`),
    h("h3", {}, "Nouns"), words(event.nouns, (noun) => noun.word),
    h("h3", {}, "Verbs"), words(event.verbs, (verb) => verb.phrase),
    h("h3", {}, "Detections behind the nouns"),
    frames.length ? h("div.detections", {}, frames.map(([time, boxes]) => h("div", { title: clock(time) }, thumbnail(video, time),
      boxes.map((box) => h("div.box", { style: boxStyle(box) }, h("span", {}, `${box.word} ${box.score.toFixed(2)}`))))))
      : h("p.quiet", {}, "The detector saw none of them. They come from matching words against the frames."),
  ];
}

function wordMap(video, sentence, range) {
  const input = h("input", { value: sentence, "aria-label": "Sentence for the map of words" });
  const map = h("div.wordmap");
  const draw = () => load(map, "Reading…", async () => {
    const every = await get("relevance", { q: input.value, video, words: true });
    const steps = every.filter((step) => middle(step) >= range.start_seconds && middle(step) <= range.end_seconds);
    const most = Math.max(...steps.flatMap((step) => step.words.map(([, share]) => share)), 1e-4);
    return steps[0].words.map(([word], row) => h("div", {}, h("span.name", {}, word), steps.map((step) =>
      h("i", { title: `${between(step)}: ${step.words[row][1]}`, style: { opacity: 0.06 + step.words[row][1] / most } }))));
  });
  if (sentence) draw();
  const submit = (event) => {
    event.preventDefault();
    draw();
  };
  return [h("h3", {}, "Words against clips"), h("form.bar", { onsubmit: submit }, input, h("button", {}, "Show")), map];
}
