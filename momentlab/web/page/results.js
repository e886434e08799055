// A search's results: their cards, and the player that shows the chosen one.

import { get, thumbnail } from "./api.js";
import { between, h, middle, put } from "./dom.js";
import { address, remember } from "./history.js";
import { Player } from "./player.js";

export const PAGE = 12;
const MOST = 200;

const keyOf = (moment) => `${moment.video}@${moment.start_seconds}`;

export function results(moments, asked, signal) {
  const player = new Player(signal);
  const caption = h("div.caption");
  const note = h("span.quiet", { role: "status" });
  const wantsBoxes = h("input", { type: "checkbox", checked: asked.boxes === "true", onchange: () => {
    remember({ boxes: wantsBoxes.checked });
    showBoxes();
  } });
  player.controls.append(h("label.check", {}, wantsBoxes, "Boxes"), note);
  const cards = new Map();
  const grid = h("div.grid");
  const more = h("button", { onclick: fetchMore }, "More results");
  const problem = h("p.bad", { role: "status" });
  let top = Number(asked.top ?? PAGE);
  let chosen;

  async function showBoxes() {
    const moment = chosen;
    player.boxes = [];
    put(note, wantsBoxes.checked && "Finding boxes…");
    if (!wantsBoxes.checked) return;
    const boxes = await get("boxes", { q: asked.q, ...moment }).catch((error) => error);
    if (moment !== chosen || !wantsBoxes.checked) return;
    put(note, boxes.message ?? (!boxes.length && "Nothing was detected."));
    if (boxes.length) player.boxes = boxes;
  }

  async function choose(moment, play) {
    chosen = moment;
    cards.forEach((card, key) => (card.ariaPressed = key === keyOf(moment)));
    const inspection = { video: moment.video, q: asked.q, start: moment.start_seconds, end: moment.end_seconds };
    put(caption, h("strong.name", {}, moment.video), h("span.quiet", {}, between(moment)), h("a", { href: address("/video", inspection) }, "Inspect"));
    player.timeline.curve = [];
    player.show(moment.video, moment, { play });
    if (play) {
      remember({ chosen: keyOf(moment) });
      player.reveal();
    }
    const steps = await get("relevance", { q: asked.q, video: moment.video }).catch(() => []);
    if (moment !== chosen) return;
    player.timeline.curve = steps;
    showBoxes();
  }

  function add(found) {
    for (const moment of found.filter((one) => !cards.has(keyOf(one)))) {
      const card = h("button.card.result", { onclick: () => choose(moment, true) },
        h("span.thumb", {}, thumbnail(moment.video, middle(moment)), h("span.rank", {}, cards.size + 1), h("span.time", {}, between(moment))),
        h("span.line", {}, h("span.name", { title: moment.video }, moment.video), h("span.quiet", {}, moment.score.toFixed(3))));
      cards.set(keyOf(moment), grid.appendChild(card));
    }
    more.hidden = found.length < top || top + PAGE > MOST;
  }

  async function fetchMore() {
    const found = await get("search", { ...asked, top: top + PAGE }, signal).catch((error) => error);
    put(problem, found.message);
    if (found instanceof Error) return;
    top += PAGE;
    remember({ top });
    add(found);
  }

  add(moments);
  choose(moments.find((moment) => keyOf(moment) === asked.chosen) ?? moments[0], false);
  return h("div.split", {}, h("section.panel.sticky", {}, player.element, caption), h("section", {}, grid, h("p", {}, more), problem));
}
