// Correcting labels, the least sure first. Every verdict is saved at once.

import { address, get, post, thumbnail } from "./api.js";
import { between, clock, count, h, middle, notice, prose, put } from "./dom.js";
import { verdict } from "./inspect.js";
import { Player } from "./player.js";

const NUDGE_SECONDS = 0.5;
const SHORTEST_SECONDS = 0.1;
const CONTEXT_SECONDS = 20;
const KEYS = [
  ["A", "accept"], ["X", "reject"], ["E", "reword"], ["U", "undo"], ["J K", "next, previous"], ["Space", "play"],
  ["← →", "move the start"], ["Shift ← →", "move the end"], ["I O", "start, end here"],
];

export async function review({ asked, signal }) {
  const fetchQueue = () => get("review", { video: asked.video, only_new: String(!asked.video) });
  let { labels, counts } = await fetchQueue();
  if (!labels.length) {
    return Object.keys(counts).length && !asked.video
      ? notice("Every label has been reviewed", prose("The next `momentlab run` trains on your corrections."))
      : notice("No labels yet", prose("Run `momentlab run` to make pseudo-labels."));
  }
  const [list, tally, facts, status] = [h("div.queue"), h("p.quiet"), h("div.caption"), h("p.status", { role: "status" })];
  const input = h("input", { "aria-label": "Query", maxlength: 2000 });
  const [player, history] = [new Player(signal, moveEnd), []];
  let place, draft, pending = Promise.resolve();

  function open(number) {
    place = Math.min(Math.max(number, 0), labels.length - 1);
    draft = { ...labels[place] };
    input.value = draft.query;
    player.show(draft.video, draft, { range: {
      start_seconds: Math.max(0, draft.start_seconds - CONTEXT_SECONDS),
      end_seconds: Math.min(draft.duration_seconds, draft.end_seconds + CONTEXT_SECONDS),
    } });
    describe();
    put(list, labels.map((label, row) => h("button.item", { "aria-pressed": String(row === place), onclick: () => open(row) },
      h("span.thumb", {}, thumbnail(label.video, middle(label), 160)),
      h("span.text", {}, h("span.name", {}, label.query), h("span.name.quiet", {}, `${label.video} · ${between(label)}`)), verdict(label))));
    list.scrollTop = list.children[place].offsetTop - list.clientHeight / 3;
    const done = ["accepted", "edited", "rejected"].map((kind) => `${counts[kind] ?? 0} ${kind}`);
    put(tally, [`${count(counts.unreviewed ?? 0, "label")} to review`, ...done].join(" · "));
  }

  function describe() {
    put(facts, h("a.name", { href: address("/video", { video: draft.video, seconds: middle(draft) }) }, draft.video),
      h("span", {}, between(draft)), verdict(draft) ?? h("span.quiet", {}, `confidence ${(draft.confidence ?? 0).toFixed(2)}`));
  }

  function say(text, failed = false) {
    put(status, text).classList.toggle("bad", failed);
  }

  function moveEnd(end, seconds) {
    const [low, high] = end === "start_seconds"
      ? [0, draft.end_seconds - SHORTEST_SECONDS] : [draft.start_seconds + SHORTEST_SECONDS, draft.duration_seconds];
    draft[end] = Math.max(0, Math.min(high, Math.max(low, Math.round(seconds * 100) / 100)));
    player.seek(draft[end]);
    describe();
    say(`The ${end.split("_")[0]} is now ${clock(draft[end])}. Accept to save it.`);
  }

  async function save(number, { verdict, start_seconds, end_seconds, query }) {
    const before = labels[number];
    const { label_id, revision } = before;
    const saved = await post("corrections", { label_id, revision, verdict, start_seconds, end_seconds, query });
    labels[number] = { ...saved, confidence: before.confidence };
    counts[before.verdict] -= 1;
    counts[saved.verdict] = (counts[saved.verdict] ?? 0) + 1;
    return before;
  }

  async function decide(kind) {
    const number = place;
    history.push([number, await save(number, kind === "rejected" ? { verdict: kind } : { ...draft, query: input.value, verdict: kind })]);
    say(`Saved: “${labels[number].query}” is ${labels[number].verdict}.`);
    if (number === labels.length - 1) {
      const more = await fetchQueue();
      labels.push(...more.labels.filter((label) => !labels.some((known) => known.label_id === label.label_id)));
    }
    open(number + 1);
  }

  async function undo() {
    if (!history.length) return say("There is nothing to undo.");
    const [number, before] = history.pop();
    open(number);
    await save(number, before);
    open(number);
    say("Undone.");
  }

  // A key pressed while a verdict is being saved waits its turn, so that it acts on the next label.
  const queued = (action) => () => (pending = pending.then(action).catch(async (error) => {
    say(error.message, true);
    if (error.status !== 409) return;
    const fresh = await get("review", { video: draft.video, label_id: draft.label_id, only_new: "false" }).catch(() => null);
    if (fresh?.labels.length) [labels[place], counts] = [fresh.labels[0], fresh.counts];
    open(place);
  }));
  const nudge = (direction) => (event) => queued(() => {
    const end = event.shiftKey ? "end_seconds" : "start_seconds";
    moveEnd(end, draft[end] + direction * NUDGE_SECONDS);
  })();
  const actions = {
    a: queued(() => decide("accepted")), x: queued(() => decide("rejected")), u: queued(undo),
    j: queued(() => open(place + 1)), k: queued(() => open(place - 1)), e: queued(() => { input.focus(); input.select(); }),
    i: () => moveEnd("start_seconds", player.seconds), o: () => moveEnd("end_seconds", player.seconds),
    arrowleft: nudge(-1), arrowright: nudge(1), " ": () => player.toggle(),
  };
  document.addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    if (event.target === input) {
      if (key === "escape") input.value = draft.query;
      if (key === "enter" && !event.isComposing) actions.a();
      if (key === "escape" || (key === "enter" && !event.isComposing)) input.blur();
    } else if (actions[key] && !(event.ctrlKey || event.metaKey || event.altKey) && !(event.repeat && "axu".includes(key))) {
      event.preventDefault();
      actions[key](event);
    }
  }, { signal });

  open(0);
  return h("div.split", {},
    h("section.panel", {}, player.element, facts,
      h("div.bar.wrap", {}, input, h("button.primary", { onclick: actions.a }, "Accept"),
        h("button", { onclick: actions.x }, "Reject"), h("button", { onclick: actions.u }, "Undo")), status),
    h("section.panel", {}, h("h2", {}, "Least sure first"), tally, list,
      h("p.keys", {}, KEYS.map(([key, what]) => h("span", {}, h("kbd", {}, key), ` ${what}`)))));
}
