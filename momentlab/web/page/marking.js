// The controls for marking results right or wrong.

import { between, count, h, put } from "./dom.js";
import { address, reopen } from "./history.js";
import { hasFailed, keyOf, mark, savedMarks, UNMARKED, verdictOf } from "./marks.js";
import { watch } from "./tab.js";

const TONES = { right: "good", wrong: "bad" };

export function markTags(moment) {
  const verdict = verdictOf(moment);
  return [TONES[verdict] && h(`span.tag.${TONES[verdict]}`, {}, verdict), hasFailed(moment) && h("span.tag.warn", {}, "unsaved")];
}

export const inspection = ({ video, query, start_seconds, end_seconds }) =>
  address("/video", { video, q: query, start: start_seconds, end: end_seconds });

/** The marks on the question, also those on moments that it no longer gives, and a button to rank by them. */
export function markList(signal) {
  const summary = h("summary");
  const list = h("div");
  const details = h("details", {}, summary, list);
  const again = h("button.primary", { onclick: () => reopen({ chosen: null }) }, "Rank again");
  const element = h("div.marks", {}, details, again);
  const rows = new Map();
  const standing = () => savedMarks().filter((one) => one.verdict !== UNMARKED);
  const state = () => standing().map((one) => keyOf(one) + one.verdict).sort().join();
  const rankedBy = state();

  // Rows stay in place, or a save in the background would swallow a click on one.
  function draw() {
    for (const one of standing().filter((other) => !rows.has(keyOf(other)))) rows.set(keyOf(one), markRow(one, list));
    rows.forEach((drawRow) => drawRow());
    put(summary, count(standing().length, "mark"));
    element.hidden = !rows.size;
    again.hidden = state() === rankedBy;
  }

  watch(draw, signal);
  draw();
  return element;
}

/** Adds a row to `list`, and gives the function that brings it up to date. */
function markRow(moment, list) {
  const tags = h("span.tags");
  const undo = h("button.small", { onclick: () => mark(moment, UNMARKED) }, "Unmark");
  const link = h("a.words", { href: inspection(moment), title: moment.query }, `${moment.video}, ${between(moment)}`);
  list.append(h("div.line", {}, link, tags, undo));
  return () => {
    put(tags, markTags(moment));
    undo.disabled = verdictOf(moment) === UNMARKED;
  };
}
