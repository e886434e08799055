// Plays the chosen result, with its relevance curve and, on request, its boxes.

import { get } from "./api.js";
import { howSure } from "./card.js";
import { between, dateAndTime, h, put } from "./dom.js";
import { remember } from "./history.js";
import { inspection } from "./marking.js";
import { Player } from "./player.js";
import { Transcript } from "./transcript.js";

export class Viewer {
  moment;
  #caption = h("div.caption");
  #note = h("span.quiet", { role: "status" });
  #transcript;
  #wantsBoxes;
  #without;
  #signal;

  constructor(showsBoxes, without, signal) {
    const toggleBoxes = ({ target }) => {
      remember({ boxes: target.checked });
      this.#showBoxes();
    };
    this.#without = without;
    this.#signal = signal;
    this.#wantsBoxes = h("input", { type: "checkbox", checked: showsBoxes, onchange: toggleBoxes });
    this.player = new Player(signal);
    this.player.controls.append(h("label.check", {}, this.#wantsBoxes, "Boxes"), this.#note);
    this.#transcript = new Transcript(this.player, signal);
    this.element = h("div", {}, this.player.element, this.#caption, this.#transcript.element);
  }

  async show(moment, play) {
    const { player } = this;
    this.moment = moment;
    put(this.#caption, h("strong.name", {}, moment.video), h("span.quiet", {}, between(moment)), howSure(moment),
      moment.happened_at && h("span.quiet", {}, dateAndTime(moment.happened_at)), h("a", { href: inspection(moment) }, "Inspect"));
    put(this.#note);
    player.timeline.curve = [];
    player.show(moment.video, moment, { play });
    this.#transcript.show(moment.video, moment.quote);
    if (moment.found_in === "speech") return play && player.unmute();
    const steps = await get("relevance", { q: moment.query, video: moment.video, without: this.#without }, this.#signal).catch(() => []);
    if (moment !== this.moment) return;
    player.timeline.curve = steps;
    this.#showBoxes();
  }

  async #showBoxes() {
    const { moment } = this;
    const { query: q, video, start_seconds, end_seconds } = moment;
    const isWanted = () => moment === this.moment && this.#wantsBoxes.checked && moment.found_in !== "speech";
    this.player.boxes = [];
    put(this.#note, isWanted() && "Finding boxes…");
    if (!isWanted()) return;
    const boxes = await get("boxes", { q, video, start_seconds, end_seconds }, this.#signal).catch((error) => error);
    if (!isWanted()) return;
    put(this.#note, boxes.message ?? (!boxes.length && "Nothing was detected."));
    if (boxes.length) this.player.boxes = boxes;
  }
}
