// One window of one video, with what each stage made of it.

import { labelForm } from "./adding.js";
import { address, get, go, thumbnail } from "./api.js";
import { between, clock, h, load, middle, notice, placed, prose, put, verdictTag } from "./dom.js";
import { explain } from "./explaining.js";
import { Player } from "./player.js";

const STRIP = 10;

export async function inspect({ asked, library, signal }) {
  const { about, windows, window: place, events, captions, labels, has_word_map: hasWordMap } = await get("video", asked);
  const { video } = about;
  const range = windows[place];
  const player = new Player(signal);
  const detail = h("section.panel");
  const wordsOf = (event) => event.candidates.find((candidate) => !candidate.veto)?.query ?? event.verbs[0]?.phrase;
  events.sort((a, b) => a.kind.localeCompare(b.kind) || a.start_seconds - b.start_seconds || a.end_seconds - b.end_seconds);

  const outline = h("div.chosen");
  function choose(event, play) {
    rows.forEach((row, number) => (row.ariaPressed = events[number] === event));
    Object.assign(outline.style, square(event, range));
    player.show(video, event, { range, play });
    const words = hasWordMap && wordMap(video, asked.q ?? wordsOf(event) ?? "", range);
    put(detail, explain(video, event, labels), words);
  }
  const rows = events.map((event) => h("button.event", { onclick: () => choose(event, true) },
    h("span.track", {}, h(`span.${event.kind}`, { style: placed(event, range) })),
    h("span.name.quiet", {}, wordsOf(event) ?? "nothing to say")));

  const labelRows = h("div");
  function drawLabels() {
    labels.sort((a, b) => a.start_seconds - b.start_seconds);
    put(labelRows, labels.length ? labels.map(labelRow) : h("p.quiet", {}, "None in this stretch."));
  }
  function labelRow(label) {
    const show = () => {
      const event = events.find(({ event_id }) => event_id === label.event_id);
      if (event) choose(event, false);
      player.show(video, label, { range });
    };
    return h("button.label", { onclick: show }, h("span.track", {}, h("span", { style: placed(label, range) })),
      h("span.name", { title: label.query }, label.query), verdictTag(label));
  }
  const adding = labelForm(player, (label) => {
    const place = labels.findIndex(({ label_id }) => label_id === label.label_id);
    labels.splice(place < 0 ? labels.length : place, 1, label);
    drawLabels();
  });
  drawLabels();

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
  return [
    h("div.title", {}, h("h1", {}, video), h("span.quiet", {}, clock(about.duration_seconds), about.width && ` · ${about.width} × ${about.height}`),
      about.reason && h("span.tag.warn", {}, about.reason), windows.length > 1 && chooser,
      h("a.button", { href: address("/search", { video }) }, "Search in it"), h("a.button", { href: address("/review", { video }) }, "Review its labels")),
    h("div.strip", {}, strip),
    h("div.split.even", {},
      h("section.panel", {}, player.element,
        h("div.line", {}, h("h3.name", {}, "Labels"), h("button", { onclick: adding.open }, "Add a label")), adding.element, labelRows),
      h("section.panel", {}, h("h2", {}, "Similarity of frames"), library.tables.includes("embeddings") && matrix,
        h("p.quiet", {}, "Brighter is more alike. Squares are the atomic events, and the orange one is chosen.")),
      h("section.panel", {}, h("h2", {}, "Events"), rows.length ? rows : notice("No events yet", prose("Run `momentlab run`.")),
        captions.length > 0 && h("h3", {}, "Captions"),
        captions.map(({ time_seconds: time, caption, source }) => h("button.said", { onclick: () => player.seek(time) },
          h("span.clock", {}, clock(time)), h("span", {}, caption), source === "library" && h("span.tag", {}, "from a frame like it")))),
      first && detail),
  ];
}

function square(span, range) {
  const { left, width } = placed(span, range);
  return { left, top: left, width, height: width };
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
