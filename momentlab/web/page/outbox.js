// Sends saves in order, in the background. One that fails holds back the later saves of its label alone.
//
// A save has its `label`, and in `after` the verdict, span and query to write. A verdict shares its `id` with
// its entry in the history, and an undo names that entry in `undoes`.

import { get, post } from "./api.js";
import { announce, rebase, recordsOf, remove, tab } from "./tab.js";

const TIMEOUT_SECONDS = 60;
const CONFLICT = 409;

const newest = new Map(); // By label_id. A list that was fetched meanwhile may be older.
let sending = false;

export function latest(label) {
  const known = newest.get(label.label_id);
  return known?.revision >= label.revision ? known : label;
}

/** The save of a label that waits for the user to settle it. */
export const unsettled = (label) => recordsOf(tab.outbox, label).find((save) => save.error);

export const entryOf = (save) => tab.history.find((entry) => entry.id === (save.undoes ?? save.id));

export async function flush() {
  if (sending) return;
  sending = true;
  for (let save; (save = nextSave()); ) {
    try {
      await (save.withdrawn ? withdraw(save) : send(save));
    } catch (error) {
      save.error = error.message;
      cancelUndone();
      announce(error.message, true);
    }
  }
  sending = false;
}

const nextSave = () => tab.outbox.find((save) => !unsettled(save.label));

/** A verdict that is stuck needs no saving once it has been undone. */
export function cancelUndone() {
  for (const undo of tab.outbox.filter((save) => save.undoes)) {
    const verdict = tab.outbox.find((save) => save.id === undo.undoes);
    if (!verdict || !unsettled(verdict.label)) continue;
    remove(tab.outbox, verdict);
    if (verdict.mayHaveArrived) undo.withdrawn = verdict.after;
    else finish(undo, "Undone.");
  }
}

async function send(save) {
  const { label_id, revision } = save.label;
  const isRepeat = save.mayHaveArrived;
  save.mayHaveArrived = true;
  announce();
  let saved;
  try {
    saved = await post("corrections", { label_id, revision, ...save.after }, deadline());
  } catch (error) {
    const wasTurnedDown = error.status >= 400 && error.status < 500;
    if (wasTurnedDown) save.mayHaveArrived = isRepeat;
    if (error.status !== CONFLICT) throw error;
    saved = await fetchLabel(save.label);
    if (!isRepeat || !isResultOf(save.label, save.after, saved)) {
      save.mayHaveArrived = false;
      save.theirs = saved;
      newest.set(label_id, saved);
      throw error;
    }
  }
  adopt(save.label, saved);
  finish(save, save.undoes ? "Undone." : `Saved: “${saved.query}” is ${saved.verdict}.`);
}

/** Undoes a verdict whose answer never came, if the server has it after all. */
async function withdraw(undo) {
  const found = await fetchLabel(undo.label).catch(() => null);
  if (!found) return finish(undo, "Undone here. The server cannot be asked whether the verdict had reached it.");
  if (!isResultOf(undo.label, undo.withdrawn, found)) return finish(undo, "Undone.");
  adopt(undo.label, found);
  undo.withdrawn = null;
  return send(undo);
}

function adopt(older, saved) {
  const newer = { ...saved, confidence: older.confidence };
  newest.set(newer.label_id, newer);
  rebase([...tab.outbox, ...tab.history, ...tab.drafts], older, newer);
}

function finish(save, news) {
  remove(tab.outbox, save);
  if (save.undoes) remove(tab.history, entryOf(save));
  announce(news);
}

async function fetchLabel({ label_id }) {
  const { labels } = await get("review", { label_id, only_new: "false" }, deadline());
  if (!labels.length) throw new Error("The label is gone. A run may have replaced it.");
  return labels[0];
}

/** Whether `found` is what writing `after` over `label` leaves. */
function isResultOf(label, after, found) {
  const isKept = ({ verdict }) => ["accepted", "edited", "added"].includes(verdict);
  if (found.revision !== label.revision + 1) return false;
  if (!isKept(after)) return found.verdict === after.verdict;
  return isKept(found)
    && found.query === after.query
    && found.start_seconds === after.start_seconds
    && found.end_seconds === Math.min(after.end_seconds, found.duration_seconds);
}

export const deadline = () => AbortSignal.timeout(1000 * TIMEOUT_SECONDS);
