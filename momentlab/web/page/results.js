// A search's results: a card for each, and the chosen one playing. Marks move no card until the user ranks again.

import { Card } from "./card.js";
import { count, h, put, singleClick } from "./dom.js";
import { downloadForm } from "./downloads.js";
import { remember } from "./history.js";
import { bindKeys, legend } from "./keys.js";
import { markList } from "./marking.js";
import { keyOf, mark, verdictOf } from "./marks.js";
import { watch } from "./tab.js";
import { Viewer } from "./viewer.js";

export const PAGE = 12;
const MOST = 200;
const LEGEND = [["A", "right"], ["X", "wrong"], ["U", "undo"], ["J K", "next, previous"], ["Space", "play"]];

/** `find` fetches the best so many of each of `sentences`. `moments` are its first answer. */
export function results(moments, { sentences, options, top, find }, asked, signal) {
  const isEvery = options.all === "true";
  const viewer = new Viewer(asked.boxes === "true", options.without, signal);
  const groups = new Map(sentences.map((sentence) => [sentence, { cards: [], about: h("div"), grid: h("div.grid") }]));
  const more = h("button", { onclick: fetchMore }, "More results");
  const problem = h("p.bad", { role: "status" });
  const marked = []; // Each with the verdict that it had before, oldest first.
  const cards = () => [...groups.values()].flatMap((group) => group.cards);
  const draw = () => cards().forEach((card) => card.draw(card.moment === viewer.moment));
  const nameOf = ({ query, video, start_seconds }) =>
    `${video}@${start_seconds}${sentences.length > 1 ? `/${sentences.indexOf(query)}` : ""}`;

  function choose(moment) {
    remember({ chosen: nameOf(moment) });
    viewer.show(moment, true);
    draw();
    cards().find((card) => card.moment === moment).element.scrollIntoView({ block: "nearest" });
    viewer.player.reveal(); // On a narrow screen only one of the two fits.
  }

  function step(places) {
    const all = cards();
    const next = all[all.findIndex((card) => card.moment === viewer.moment) + places];
    if (next) choose(next.moment);
  }

  function setMark(moment, verdict) {
    marked.push([moment, verdictOf(moment)]);
    mark(moment, verdict);
  }

  function judge(verdict) {
    setMark(viewer.moment, verdict);
    step(1);
  }

  function undo() {
    if (!marked.length) return;
    const [moment, before] = marked.pop();
    mark(moment, before);
    choose(moment);
  }

  function add(found) {
    const shown = new Set(cards().map((card) => keyOf(card.moment)));
    for (const moment of found.filter((one) => !shown.has(keyOf(one)))) {
      const group = groups.get(moment.query);
      const card = new Card(moment, {
        number: group.cards.length + 1, showsDate: isEvery, onChoose: () => choose(moment), onMark: (verdict) => setMark(moment, verdict),
      });
      group.cards.push(card);
      group.grid.append(card.element);
    }
    groups.forEach((group, sentence) => put(group.about, sentences.length > 1 && h("h2", {}, sentence), summary(group.cards, isEvery)));
    const isCutShort = [...Map.groupBy(found, (moment) => moment.query).values()].some((ones) => ones.length >= top);
    more.hidden = isEvery || !isCutShort || top + PAGE > MOST;
  }

  async function fetchMore() {
    const wanted = top + PAGE;
    const found = await find(wanted).catch((error) => error);
    put(problem, found.message);
    if (found instanceof Error || signal.aborted) return;
    top = Math.max(top, wanted);
    remember({ top });
    add(found);
    draw();
  }

  const right = () => judge("right");
  const wrong = () => judge("wrong");
  bindKeys({ a: right, x: wrong, u: undo, j: () => step(1), k: () => step(-1), " ": () => viewer.player.toggle() }, signal);
  watch(draw, signal);
  add(moments);
  viewer.show(moments.find((moment) => nameOf(moment) === asked.chosen) ?? cards()[0].moment, false);
  draw();

  const button = (text, action) => h("button", { onclick: singleClick(action) }, text);
  const kept = () => cards()
    .filter(({ moment }) => verdictOf(moment) !== "wrong")
    .map(({ moment }) => ({ ...moment, mark: verdictOf(moment) === "right" ? "right" : null }));
  return h("div.split", {},
    h("section.panel.sticky", {}, viewer.element,
      h("div.bar.wrap.judging", {}, button("Right", right), button("Wrong", wrong), button("Undo", undo), legend(LEGEND)), markList(signal)),
    h("section", {}, downloadForm(kept), [...groups.values()].map(({ about, grid }) => h("div.group", {}, about, grid)),
      h("p", {}, more), problem));
}

function summary(cards, isEvery) {
  if (!cards.length) return h("p.quiet", {}, "Nothing matches.");
  const weakness = cards.length > 1 ? "All of these are weak: each" : "This result is weak: it";
  return [
    isEvery && h("p.quiet", {}, `${count(cards.length, "occurrence")}, in order of time`),
    cards.every((card) => card.moment.weak) && h("p.warn", {}, `${weakness} is more likely wrong than right.`),
  ];
}
