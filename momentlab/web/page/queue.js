// The list of labels to review, and the tally of verdicts.

import { thumbnail } from "./api.js";
import { between, count, h, middle, put, verdictTag } from "./dom.js";
import { shown } from "./verdicts.js";

export const unsavedTag = (label) => label.unsaved && h("span.tag.warn", {}, "unsaved");

export class Queue {
  labels = [];
  list = h("div.queue");
  tally = h("p.quiet");
  #counts;
  #onChoose;

  /** `counts` are the library's verdicts, with each label counted as it is added. */
  constructor(counts, onChoose) {
    this.#counts = counts;
    this.#onChoose = onChoose;
  }

  indexOf({ label_id }) {
    return this.labels.findIndex((label) => label.label_id === label_id);
  }

  /** A label that is here already stays as it is, since its revision is the one that the user saw. */
  add(label, place = this.labels.length) {
    if (this.indexOf(label) >= 0) return;
    const row = h("button.item", { onclick: () => this.#onChoose(label) },
      h("span.thumb", {}, thumbnail(label.video, middle(label), 160)), h("span.text"), h("span.tags"));
    this.labels.splice(place, 0, label);
    this.list.insertBefore(row, this.list.children[place] ?? null);
  }

  /** For a label that was written after the verdicts were counted. */
  addNew(label, place) {
    if (this.indexOf(label) < 0) this.#counts[label.verdict] = 1 + (this.#counts[label.verdict] ?? 0);
    this.add(label, place);
  }

  draw(chosen) {
    const counts = { unreviewed: 0, accepted: 0, edited: 0, added: 0, rejected: 0, ...this.#counts };
    this.labels.forEach((label, place) => {
      const view = shown(label);
      const row = this.list.children[place];
      counts[label.verdict] -= 1;
      counts[view.verdict] += 1;
      row.ariaPressed = label === chosen;
      fillRow(row, view);
    });
    const done = ["accepted", "edited", "rejected", ...(counts.added ? ["added"] : [])].map((verdict) => `${counts[verdict]} ${verdict}`);
    put(this.tally, [`${count(counts.unreviewed, "label")} to review`, ...done].join(" · "));
  }

  scrollTo(label) {
    this.list.scrollTop = this.list.children[this.indexOf(label)].offsetTop - this.list.clientHeight / 3;
  }
}

function fillRow(row, label) {
  // Replacing a row's content between press and release would swallow the click.
  const content = JSON.stringify(label);
  if (row.content === content) return;
  row.content = content;
  put(row.querySelector(".text"),
    h("span.words", {}, label.query), h("span.name.quiet", {}, `${label.video} · ${between(label)}`));
  put(row.querySelector(".tags"), unsavedTag(label), verdictTag(label));
}
