// What the user can do to a label. Each takes effect here at once, and reaches the server later.

import { cancelUndone, entryOf, flush, latest, unsettled } from "./outbox.js";
import { announce, rebase, recordsOf, remove, tab } from "./tab.js";

const SPAN_AND_QUERY = ["start_seconds", "end_seconds", "query"];

const spanAndQuery = (label) => Object.fromEntries(SPAN_AND_QUERY.map((name) => [name, label[name]]));
const differ = (first, second) => SPAN_AND_QUERY.some((name) => first[name] !== second[name]);
const draftOf = (label) => recordsOf(tab.drafts, label)[0];

/** The label as it will be once its saves have arrived. */
function expected(label) {
  return Object.assign({ ...latest(label) }, ...recordsOf(tab.outbox, label).map((save) => save.after));
}

/** The label as the user sees it. `unsaved` marks a draft, or a save that needs settling. */
export function shown(label) {
  const draft = draftOf(label);
  const view = { ...expected(label), ...draft?.changes };
  if (unsettled(label)) return { ...view, verdict: latest(label).verdict, unsaved: true };
  return { ...view, unsaved: Boolean(draft) };
}

export function edit(label, changes, news) {
  const draft = draftOf(label) ?? { label: latest(label) };
  draft.changes = spanAndQuery({ ...shown(label), ...changes });
  remove(tab.drafts, draft);
  if (differ(draft.changes, expected(label))) tab.drafts.push(draft);
  announce(news);
}

export function dropWording(label) {
  edit(label, { query: expected(label).query });
}

export function dropDraft(label) {
  if (draftOf(label)) edit(label, expected(label), "Your changes are dropped.");
}

/** Accepts or rejects the label as it is shown. Returns whether the verdict was taken. */
export function decide(label, verdict) {
  if (unsettled(label)) return refuse(label);
  const before = expected(label);
  const after = { verdict };
  if (verdict === "accepted") {
    Object.assign(after, spanAndQuery(shown(label)));
    after.query = after.query.trim().replace(/\s+/g, " ");
    if (before.verdict === "edited" || differ(after, before)) after.verdict = "edited";
    if (before.verdict === "added") after.verdict = "added";
  }
  if (after.query === "") {
    announce("Cannot save: the sentence is empty.", true);
    return false;
  }
  const draft = draftOf(label);
  const base = draft?.label ?? latest(label);
  remove(tab.drafts, draft);
  // The last label stays on screen, where a second press would only make a second step to undo.
  const isOnItsWay = recordsOf(tab.outbox, label).length > 0;
  const isRepeat = isOnItsWay && after.verdict === before.verdict && !differ({ ...before, ...after }, before);
  if (!isRepeat) {
    const id = 1 + (tab.history.at(-1)?.id ?? 0);
    tab.history.push({ id, label: base, before: restoring(before) });
    tab.outbox.push({ id, label: base, after });
  }
  proceed(`Saving “${after.query ?? before.query}”…`);
  return true;
}

/** Takes back the last verdict. Returns its label, if there is one. */
export function undo() {
  const undoOf = (entry) => tab.outbox.find((save) => save.undoes === entry.id);
  const entry = tab.history.findLast((one) => !undoOf(one) || undoOf(one).error);
  if (!entry) return announce("There is nothing to undo.");
  const earlier = undoOf(entry);
  if (earlier?.theirs) refuse(entry.label);
  else if (earlier) retry(earlier);
  else takeBack(entry);
  return entry.label;
}

export function retry(save) {
  save.error = null;
  proceed("Trying again…");
}

export function saveMine(save) {
  const { label, theirs } = save;
  const saves = recordsOf(tab.outbox, label);
  if (!save.undoes) entryOf(save).before = restoring(theirs);
  rebase([...saves, ...saves.map(entryOf), ...tab.drafts], label, theirs);
  save.theirs = null;
  retry(save);
}

export function keepTheirs({ label, theirs }) {
  remove(tab.outbox, ...recordsOf(tab.outbox, label));
  remove(tab.history, ...recordsOf(tab.history, label));
  rebase(tab.drafts, label, theirs);
  announce(`Kept: “${theirs.query}” is ${theirs.verdict}.`);
}

/** Gives up a save that failed, and those that wait behind it. */
export function discard(save) {
  const waiting = recordsOf(tab.outbox, save.label).filter((other) => other !== save);
  remove(tab.history, ...waiting.filter((other) => !other.undoes).map(entryOf));
  remove(tab.outbox, ...waiting);
  if (!save.undoes) return takeBack(entryOf(save));
  remove(tab.outbox, save);
  announce("The verdict stays.");
}

const restoring = (label) => ({ verdict: label.verdict, ...spanAndQuery(label) });

function takeBack(entry) {
  tab.outbox.push({ undoes: entry.id, label: entry.label, after: entry.before });
  announce("Undoing…");
  cancelUndone();
  flush();
}

function proceed(news) {
  announce(news);
  flush();
}

function refuse(label) {
  announce(`${unsettled(label).error} Settle that first.`, true);
  return false;
}
