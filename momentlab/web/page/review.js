// Correcting labels, the least sure first or a random sample. Only the user moves the view: no answer of the server does.

import { labelForm } from "./adding.js";
import { get } from "./api.js";
import { between, clock, h, middle, notice, prose, put, singleClick, verdictTag } from "./dom.js";
import { address } from "./history.js";
import { bindInput, bindKeys, legend } from "./keys.js";
import { Player } from "./player.js";
import { precisionPanel } from "./precision.js";
import { Queue, unsavedTag } from "./queue.js";
import { tab, watch } from "./tab.js";
import { decide, dropDraft, dropWording, edit, shown, undo } from "./verdicts.js";

const NUDGE_SECONDS = 0.5;
const SHORTEST_SECONDS = 0.1;
const CONTEXT_SECONDS = 20;
const FETCH_AHEAD_LABELS = 20;
const LEGEND = [
  ["A", "accept"], ["X", "reject"], ["E", "reword"], ["N", "new label"], ["U", "undo"], ["J K", "next, previous"], ["Space", "play"],
  ["← →", "move the start"], ["Shift ← →", "move the end"], ["I O", "start, end here"], ["Esc", "drop changes"],
];

export async function review({ asked, signal }) {
  const sample = Boolean(asked.sample) && !asked.video;
  const fetchQueue = () => get("review", { video: asked.video, only_new: String(!asked.video), sample });
  const { labels, counts } = await fetchQueue();
  const unsaved = [...tab.outbox, ...tab.drafts].map((record) => record.label);
  labels.push(...unsaved.filter((label) => !asked.video || label.video === asked.video));
  const start = (first) => editor(first, counts, fetchQueue, sample, signal);
  if (labels.length) return start(labels);
  if (Object.keys(counts).length && !asked.video) return allReviewed(start, signal);
  if (asked.video) {
    return notice("This video has no labels", h("a.button", { href: address("/video", { video: asked.video }) }, "Add one"));
  }
  return notice("No labels yet", prose("Run `momentlab run` to make pseudo-labels."));
}

function allReviewed(start, signal) {
  const element = h("div");
  const reopened = new AbortController();
  const reopen = () => {
    reopened.abort();
    put(element, start([undo()]));
  };
  const canUndo = tab.history.length > 0;
  if (canUndo) bindKeys({ u: reopen }, AbortSignal.any([signal, reopened.signal]));
  return put(element, notice("Every label has been reviewed",
    prose("The next `momentlab run` trains on your corrections."),
    canUndo && h("button", { onclick: singleClick(reopen) }, "Undo")), precisionPanel(signal));
}

function editor(labels, counts, fetchQueue, sample, signal) {
  const queue = new Queue(counts, open);
  const player = new Player(signal, moveEnd);
  const caption = h("div.caption");
  const status = h("p.status", { role: "status" });
  const input = h("input", { "aria-label": "Query", maxlength: 2000, oninput: () => edit(current, { query: input.value }) });
  let current;
  let fetching = false;

  function open(label) {
    if (status.matches(".about-draft")) put(status);
    current = label;
    const view = shown(label);
    const range = {
      start_seconds: Math.max(0, view.start_seconds - CONTEXT_SECONDS),
      end_seconds: Math.min(view.duration_seconds, view.end_seconds + CONTEXT_SECONDS),
    };
    player.show(view.video, view, { range });
    draw();
    queue.scrollTo(label);
  }

  function step(places) {
    const label = queue.labels[queue.indexOf(current) + places];
    if (label) open(label);
  }

  function draw() {
    const view = shown(current);
    player.span = view;
    if (input.value !== view.query) input.value = view.query;
    put(caption,
      h("a.name", { href: address("/video", { video: view.video, seconds: middle(view) }) }, view.video),
      h("span", {}, between(view)),
      unsavedTag(view),
      verdictTag(view) ?? h("span.quiet", {}, `confidence ${(view.confidence ?? 0).toFixed(2)}`));
    queue.draw(current);
  }

  function moveEnd(end, seconds) {
    const view = shown(current);
    const isStart = end === "start_seconds";
    const earliest = isStart ? 0 : view.start_seconds + SHORTEST_SECONDS;
    const latest = isStart ? view.end_seconds - SHORTEST_SECONDS : view.duration_seconds;
    const rounded = Math.round(seconds * 100) / 100;
    const moved = Math.max(0, Math.min(latest, Math.max(earliest, rounded)));
    edit(current, { [end]: moved }, `The ${isStart ? "start" : "end"} is now ${clock(moved)}. Accept to save it.`);
    status.classList.add("about-draft");
    player.seek(moved);
  }

  function nudge(event, direction) {
    const end = event.shiftKey ? "end_seconds" : "start_seconds";
    moveEnd(end, shown(current)[end] + direction * NUDGE_SECONDS);
  }

  function judge(verdict) {
    if (!decide(current, verdict)) return false;
    step(1);
    if (queue.labels.length - queue.indexOf(current) <= FETCH_AHEAD_LABELS) fetchMore();
    return true;
  }

  async function fetchMore() {
    if (fetching) return;
    fetching = true;
    const more = await fetchQueue().catch(() => null); // The next verdict tries again.
    fetching = false;
    more?.labels.forEach((label) => queue.add(label));
    queue.draw(current);
  }

  function reword() {
    input.focus();
    input.select();
  }

  function goBack() {
    const label = undo();
    if (!label) return;
    queue.add(label, queue.indexOf(current));
    open(queue.labels[queue.indexOf(label)]);
  }

  function showAdded(label) {
    queue.addNew(label, queue.indexOf(current));
    put(status, `Added “${label.query}”.`).className = "status";
    open(queue.labels[queue.indexOf(label)]);
  }

  const adding = labelForm(player, showAdded);
  const accept = () => judge("accepted");
  const reject = () => judge("rejected");
  bindInput(input, { enter: accept, escape: () => dropWording(current) });
  bindKeys({
    a: accept,
    x: reject,
    u: goBack,
    e: reword,
    n: adding.open,
    j: () => step(1),
    k: () => step(-1),
    i: () => moveEnd("start_seconds", player.seconds),
    o: () => moveEnd("end_seconds", player.seconds),
    arrowleft: (event) => nudge(event, -1),
    arrowright: (event) => nudge(event, 1),
    escape: () => dropDraft(current),
    " ": () => player.toggle(),
  }, signal);
  watch(({ news, failed }) => {
    if (news) put(status, news).className = failed ? "status bad" : "status";
    draw();
  }, signal);

  labels.forEach((label) => queue.add(label));
  open(labels[0]);
  const button = (tag, text, action) => h(tag, { onclick: singleClick(action) }, text);
  return h("div.split.review", {},
    h("section.panel", {}, player.element, caption,
      h("div.bar.wrap", {}, input,
        button("button.primary", "Accept", accept), button("button", "Reject", reject), button("button", "Undo", goBack),
        button("button", "Add a label", adding.open)),
      adding.element, status),
    h("section.panel", {}, orderChooser(sample), queue.tally, sample && precisionPanel(signal), queue.list, legend(LEGEND)));
}

function orderChooser(sample) {
  const other = h("a", { href: address("/review", { sample: !sample }) }, sample ? "Least sure first" : "Draw a random sample");
  return h("div.line", {}, h("h2.name", {}, sample ? "A random sample" : "Least sure first"), other);
}
