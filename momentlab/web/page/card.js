// One result among the others.

import { thumbnail } from "./api.js";
import { between, dateAndTime, h, middle, put } from "./dom.js";
import { markTags } from "./marking.js";
import { UNMARKED, verdictOf } from "./marks.js";

const SIGNS = { right: "✓", wrong: "✗" };
const FOUND_IN = { speech: "said", both: "seen and said" };

export function howSure({ probability, score, weak }) {
  if (probability == null) return h("span.quiet", {}, `score ${score.toFixed(3)}`);
  const title = `The probability that it is right. Its score is ${score.toFixed(3)}.`;
  // Rounded down, so that a weak one never shows the same figure as one that is not.
  return h(weak ? "span.warn" : "span", { title }, `${Math.floor(100 * probability + 1e-9)}%`, weak && " weak");
}

export class Card {
  #tags = h("span.tags");
  #button;
  #toggles;

  constructor(moment, { number, showsDate, onChoose, onMark }) {
    this.moment = moment;
    this.#button = h("button.result", { onclick: onChoose },
      h("span.thumb", {}, thumbnail(moment.video, middle(moment)), h("span.rank", {}, number), this.#tags, h("span.time", {}, between(moment))),
      h("span.name", { title: moment.video }, moment.video),
      moment.quote && h("span.quote", { title: moment.quote }, h("span.tag", {}, FOUND_IN[moment.found_in]), h("q", { dir: "auto" }, moment.quote)),
      showsDate && moment.happened_at && h("span.name.quiet", {}, dateAndTime(moment.happened_at)));
    this.#toggles = Object.entries(SIGNS).map(([verdict, sign]) => h("button.small", {
      value: verdict,
      "aria-label": `Mark as ${verdict}`,
      title: `Mark as ${verdict}, or take the mark back`,
      onclick: () => onMark(verdictOf(moment) === verdict ? UNMARKED : verdict),
    }, sign));
    this.element = h(moment.weak ? "div.card.weak" : "div.card", {},
      this.#button, h("div.line", {}, howSure(moment), h("span.tags", {}, this.#toggles)));
  }

  draw(isChosen) {
    const verdict = verdictOf(this.moment);
    this.#button.ariaPressed = isChosen;
    this.#toggles.forEach((toggle) => (toggle.ariaPressed = toggle.value === verdict));
    this.element.classList.toggle("wrong", verdict === "wrong");
    put(this.#tags, markTags(this.moment));
  }
}
