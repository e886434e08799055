// One window of one video, with what each stage made of it.

import { labelForm } from "./adding.js";
import { get, thumbnail } from "./api.js";
import { between, clock, h, middle, notice, placed, prose, put, recorded, verdictTag } from "./dom.js";
import { explain } from "./explaining.js";
import { address, go, remember } from "./history.js";
import { Player } from "./player.js";
import { Transcript } from "./transcript.js";
import { wordMap } from "./wordmap.js";

const STRIP = 10;

const wordsOf = (event) => event.candidates.find((candidate) => !candidate.veto)?.query ?? event.verbs[0]?.phrase;

export async function inspect({ asked, library, signal }) {
  const sought = soughtSpan(asked);
  const seconds = Number(asked.seconds ?? (sought ? middle(sought) : 0));
  const inspection = await get("video", { video: asked.video, seconds });
  const { about, windows, window: place, events, captions, labels, has_word_map: hasWordMap } = inspection;
  const { video } = about;
  const range = windows[place];
  const player = new Player(signal);
  const transcript = new Transcript(player, signal);
  const detail = h("section.panel");
  const outline = h("div.chosen");
  events.sort((a, b) => a.kind.localeCompare(b.kind) || a.start_seconds - b.start_seconds || a.end_seconds - b.end_seconds);

  function describe(event) {
    rows.forEach((row, number) => (row.ariaPressed = events[number] === event));
    Object.assign(outline.style, square(event, range));
    const words = hasWordMap && wordMap(video, asked.q ?? wordsOf(event) ?? "", range);
    put(detail, explain(video, event, labels), words);
  }

  /** `span` is an event, a label or the moment that was searched for. */
  function play(span) {
    const event = events.find(({ event_id }) => event_id === span.event_id);
    if (event) describe(event);
    remember({ event: event?.event_id, label: span.label_id });
    player.show(video, span, { range });
    player.reveal();
  }

  function goTo(time) {
    player.seek(time);
    player.reveal();
  }

  const rows = events.map((event) => h("button.event", { onclick: () => play(event) },
    h("span.track", {}, h(`span.${event.kind}`, { style: placed(event, range) })),
    h("span.words.quiet", {}, wordsOf(event) ?? "nothing to say")));

  const chosenEvent = events.find(({ event_id }) => String(event_id) === asked.event);
  const chosenLabel = labels.find(({ label_id }) => label_id === asked.label);
  const soughtHere = sought && range.start_seconds <= middle(sought) && middle(sought) <= range.end_seconds ? sought : null;
  const first = chosenEvent ?? events.find((event) => event.start_seconds <= seconds && seconds < event.end_seconds) ?? events[0];
  if (first) describe(first);
  player.timeline.sought = sought;
  player.show(video, chosenLabel ?? chosenEvent ?? soughtHere ?? first ?? range, { range, play: false });
  transcript.show(video);
  if (asked.q) get("relevance", { q: asked.q, video }, signal).then((steps) => (player.timeline.curve = steps), () => {});

  const soughtRow = soughtHere && h("button.said", { onclick: () => play(sought) },
    h("i.sought"), h("span.words", {}, `Searched for “${asked.q ?? ""}”`), h("span.clock", {}, between(sought)));
  return [
    title(inspection, asked),
    strip(video, range, goTo),
    h("div.split.even", {},
      h("section.panel.sticky", {}, player.element, soughtRow, transcript.element),
      h("div.stack", {},
        labelPanel(labels, range, player, play),
        h("section.panel", {}, h("h2", {}, "Events"), rows.length ? rows : notice("No events yet", prose("Run `momentlab run`.")),
          captions.length > 0 && h("h3", {}, "Captions"),
          captions.map(({ time_seconds: time, caption, source }) => h("button.said", { onclick: () => goTo(time) },
            h("span.clock", {}, clock(time)), h("span.words", {}, caption), source === "library" && h("span.tag", {}, "from a frame like it")))),
        first && detail,
        library.is_searchable && matrixPanel(video, range, events, first && outline))),
  ];
}

function soughtSpan({ start, end }) {
  const span = { start_seconds: Number(start), end_seconds: Number(end) };
  return span.end_seconds > span.start_seconds ? span : null;
}

function title({ about, windows, window: place }, { q, start, end }) {
  const { video } = about;
  const open = ({ target }) => go(address("/video", { video, seconds: target.value, q, start, end }));
  const chooser = h("select", { "aria-label": "Window", onchange: open },
    windows.map((span, number) => h("option", { value: middle(span), selected: number === place }, between(span))));
  const facts = [clock(about.duration_seconds), about.width && `${about.width} × ${about.height}`, about.recorded_at && `recorded ${recorded(about)}`];
  return h("div.title", {}, h("h1", {}, video), h("span.quiet", {}, facts.filter(Boolean).join(" · ")),
    about.reason && h("span.tag.warn", {}, about.reason), windows.length > 1 && chooser,
    h("a.button", { href: address("/search", { video }) }, "Search in it"), h("a.button", { href: address("/review", { video }) }, "Review its labels"));
}

function strip(video, range, goTo) {
  const times = Array.from({ length: STRIP }, (_, n) => range.start_seconds + ((n + 0.5) / STRIP) * (range.end_seconds - range.start_seconds));
  return h("div.strip", {}, times.map((time) => h("button", { "aria-label": `Go to ${clock(time)}`, onclick: () => goTo(time) },
    thumbnail(video, time, 200), h("span.time", {}, clock(time)))));
}

function labelPanel(labels, range, player, play) {
  const rows = h("div");
  const row = (label) => h("button.label", { onclick: () => play(label) },
    h("span.track", {}, h("span", { style: placed(label, range) })), h("span.words", {}, label.query), verdictTag(label));
  function draw() {
    labels.sort((a, b) => a.start_seconds - b.start_seconds);
    put(rows, labels.length ? labels.map(row) : h("p.quiet", {}, "None in this stretch."));
  }
  const adding = labelForm(player, (label) => {
    const place = labels.findIndex(({ label_id }) => label_id === label.label_id);
    labels.splice(place < 0 ? labels.length : place, 1, label);
    draw();
  });
  draw();
  return h("section.panel", {},
    h("div.line", {}, h("h2", {}, "Labels"), h("button", { onclick: adding.open }, "Add a label")), adding.element, rows);
}

function matrixPanel(video, range, events, outline) {
  const squares = events.filter((event) => event.kind === "atomic").map((event) => h("div", { style: square(event, range) }));
  const picture = h("img", { src: address("/api/matrix", { video, ...range }), alt: "How alike each pair of frames is" });
  return h("section.panel", {}, h("h2", {}, "Similarity of frames"), h("div.matrix", {}, picture, squares, outline),
    h("p.quiet", {}, "Brighter is more alike. Squares are the atomic events, and the orange one is chosen."));
}

function square(span, range) {
  const { left, width } = placed(span, range);
  return { left, top: left, width, height: width };
}
