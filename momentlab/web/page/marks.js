// Marks on the results of searches. One shows at once, and stays in the tab until the server has it.

import { get, post } from "./api.js";
import { deadline } from "./outbox.js";
import { announce, remove, tab } from "./tab.js";

export const UNMARKED = "unmarked";

let sentences = [];
let saved = new Map(); // What the server holds for `sentences`, by key.
let sending = Promise.resolve();

export const keyOf = ({ query, video, start_seconds, end_seconds }) => JSON.stringify([query, video, start_seconds, end_seconds]);

const savesOf = (moment) => tab.marks.filter((save) => keyOf(save.mark) === keyOf(moment));

const ownVerdict = (moment) => (savesOf(moment).at(-1)?.mark ?? saved.get(keyOf(moment)))?.verdict ?? UNMARKED;

/** Ranking again can move a result's ends. It is then right by the marks that share half of the shorter span. */
function inheritedMarks(result) {
  const length = (span) => span.end_seconds - span.start_seconds;
  const shared = (other) => Math.min(result.end_seconds, other.end_seconds) - Math.max(result.start_seconds, other.start_seconds);
  const isOnIt = (other) => other.query === result.query && other.video === result.video && keyOf(other) !== keyOf(result)
    && shared(other) >= Math.min(length(result), length(other)) / 2;
  return result.mark ? savedMarks().filter((other) => isOnIt(other) && ownVerdict(other) === "right") : [];
}

export function verdictOf(moment) {
  const own = ownVerdict(moment);
  return own === UNMARKED && inheritedMarks(moment).length ? "right" : own;
}

export const hasFailed = (moment) => savesOf(moment).some((save) => save.error);
export const savedMarks = () => [...saved.values()];

/** It takes its turn among the saves, so its list is not behind them, and a search that follows is ranked by them. */
export function loadMarks(asked) {
  const loading = sending.then(async () => {
    const marks = await get("marks", { q: asked }, deadline());
    sentences = asked;
    saved = new Map(marks.map((one) => [keyOf(one), one]));
  });
  sending = loading.catch(() => {}); // The caller shows the failure.
  return loading;
}

export function mark(moment, verdict) {
  inheritedMarks(moment).forEach((earlier) => queue(earlier, UNMARKED));
  queue(moment, verdict);
  sendMarks();
}

function queue({ query, video, start_seconds, end_seconds }, verdict) {
  const newest = { query, video, start_seconds, end_seconds, verdict };
  remove(tab.marks, ...savesOf(newest)); // The last mark counts, so these need no saving.
  tab.marks.push({ mark: newest });
}

export function retryMark(save) {
  save.error = null;
  sendMarks();
}

export async function discardMark(save) {
  remove(tab.marks, save);
  announce();
  // It may have arrived although its answer did not.
  if (sentences.length) await loadMarks(sentences).then(() => announce(), () => {});
}

export function sendMarks() {
  announce();
  sending = sending.then(async () => {
    for (let save; (save = tab.marks.find((one) => !one.error)); ) await send(save);
  });
}

async function send(save) {
  try {
    await post("marks", save.mark, deadline());
    if (sentences.includes(save.mark.query)) saved.set(keyOf(save.mark), save.mark);
    remove(tab.marks, save);
  } catch (error) {
    save.error = error.message;
  }
  announce();
}
