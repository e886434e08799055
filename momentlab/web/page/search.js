import { address, get, go, thumbnail } from "./api.js";
import { between, h, load, middle, notice, prose, put } from "./dom.js";
import { Player } from "./player.js";

const PAGE = 12;

export function search({ asked, library, signal }) {
  const input = h("input", {
    type: "search", value: asked.q, placeholder: "Describe a moment", "aria-label": "Sentence", maxlength: 2000, autofocus: !asked.q,
  });
  const submit = (event) => {
    event.preventDefault();
    go(address("/search", { q: input.value.trim(), video: asked.video }));
  };
  const body = h("div");
  if (!library.tables.includes("embeddings")) {
    put(body, notice("Nothing to search yet", prose("Run `momentlab run --videos DIR`. Search works as soon as the videos are embedded.")));
  } else if (asked.q) {
    load(body, "Searching…", async () => results(await get("search", asked), asked, signal));
  } else {
    const ideas = library.suggestions.map((q) => h("a.chip", { href: address("/search", { q }) }, q));
    put(body, notice("Find a moment", "Say what is seen, in any language. Speech and subtitles are not searched.", ideas.length > 0 && ideas));
  }
  return [
    h("form.bar", { role: "search", onsubmit: submit }, input, h("button.primary", {}, "Search")),
    asked.video && h("p.quiet", {}, `Only in ${asked.video}. `, h("a", { href: address("/search", { q: asked.q }) }, "Search everything")),
    body,
  ];
}

function results(moments, asked, signal) {
  if (!moments.length) {
    const anyway = h("a.button", { href: address("/search", { ...asked, closest: true }) }, "Show the closest anyway");
    return notice("Nothing matches", `No moment looks enough like “${asked.q}”.`, anyway);
  }
  const player = new Player(signal);
  const caption = h("div.caption");
  const note = h("span.quiet", { role: "status" });
  const wantsBoxes = h("input", { type: "checkbox", onchange: showBoxes });
  player.controls.append(h("label.check", {}, wantsBoxes, "Boxes"), note);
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
    cards.forEach((card, place) => (card.ariaPressed = moments[place] === moment));
    put(caption, h("strong.name", {}, moment.video), h("span.quiet", {}, between(moment)),
      h("a", { href: address("/video", { video: moment.video, seconds: middle(moment), q: asked.q }) }, "Inspect"));
    player.show(moment.video, moment, { play });
    if (play) player.element.scrollIntoView({ block: "nearest" });
    const steps = await get("relevance", { q: asked.q, video: moment.video }).catch(() => []);
    if (moment !== chosen) return;
    player.curve = steps;
    showBoxes();
  }

  const cards = moments.map((moment, place) => h("button.card.result", { onclick: () => choose(moment, true) },
    h("span.thumb", {}, thumbnail(moment.video, middle(moment)), h("span.rank", {}, place + 1), h("span.time", {}, between(moment))),
    h("span.line", {}, h("span.name", { title: moment.video }, moment.video), h("span.quiet", {}, moment.score.toFixed(3)))));
  choose(moments[0], false);
  const top = Number(asked.top ?? PAGE);
  const more = moments.length === top && top < 190 && h("a.button", { href: address("/search", { ...asked, top: top + PAGE }) }, "More results");
  return h("div.split", {}, h("section.panel.sticky", {}, player.element, caption), h("section", {}, h("div.grid", {}, cards), h("p", {}, more)));
}
