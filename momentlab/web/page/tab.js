// What a tab remembers of its reviewing and marking, across views and reloads.
//
// Every record of the review holds a `label`: the server's state that it builds on, with the revision. Only this tab's
// own saves move that forward, so whatever was begun before another tab's change is refused.

import { restore, store } from "./stored.js";

const KEY = "momentlab.review.1";

export const tab = {
  outbox: [], // Saves that the server has not confirmed, oldest first.
  history: [], // Verdicts that can be undone, oldest first.
  drafts: [], // Moved ends and typed text that have no verdict yet.
  marks: [], // Marks on a search's results that the server has not confirmed, oldest first.
  ...restore(KEY),
};

const changes = new EventTarget();

/** Keeps the state and tells the listeners. `news` is a line for the status. */
export function announce(news, failed = false) {
  store(KEY, tab);
  changes.dispatchEvent(new CustomEvent("change", { detail: { news, failed } }));
}

export function watch(listener, signal) {
  changes.addEventListener("change", ({ detail }) => listener(detail), { signal });
}

export const recordsOf = (records, label) => records.filter((record) => record.label.label_id === label.label_id);

export function remove(records, ...unwanted) {
  records.splice(0, Infinity, ...records.filter((record) => !unwanted.includes(record)));
}

/** Moves the records that build on `older` to `newer`. */
export function rebase(records, older, newer) {
  for (const record of recordsOf(records, older)) {
    if (record.label.revision === older.revision) record.label = newer;
  }
}

addEventListener("beforeunload", (event) => {
  if (tab.outbox.length || tab.drafts.length || tab.marks.length) event.preventDefault();
});
