// The bar under a player: the relevance curve, the span and the playhead. It takes the pointer and keys.

import { between, clock, h, middle, placed, put, svg } from "./dom.js";

const KEY_SECONDS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -10, PageUp: 10, Home: -Infinity, End: Infinity };

export class Timeline {
  #curve = svg("svg", { viewBox: "0 0 1000 100", preserveAspectRatio: "none", "aria-hidden": "true" });
  #spanBar = h("div.span");
  #soughtBar = h("div.sought", { hidden: true });
  #head = h("div.head");
  #ends = h("div.ends");
  #bar = h("div.timeline", { role: "slider", tabindex: 0, "aria-label": "Timeline" }, this.#curve, this.#spanBar, this.#soughtBar, this.#head);
  element = h("div", {}, this.#bar, this.#ends);
  /** A span that stays marked, whatever plays. */
  sought;
  #player;
  #onDrag;
  #range;
  #steps = [];

  /** `onDrag` makes the span's ends movable. */
  constructor(player, onDrag) {
    this.#player = player;
    this.#onDrag = onDrag;
    this.#bar.onpointerdown = (event) => this.#press(event);
    this.#bar.onkeydown = (event) => this.#type(event);
    if (!onDrag) return;
    put(this.#spanBar, ["start_seconds", "end_seconds"].map((end) => h("i.handle", { "data-end": end })));
    // The arrows move those ends, so a click must not take them for the playhead.
    this.#bar.onfocus = () => this.#bar.matches(":focus-visible") || this.#bar.blur();
  }

  get range() {
    return this.#range;
  }

  set range(range) {
    this.#range = range;
    this.#drawCurve();
  }

  set curve(steps) {
    this.#steps = steps;
    this.#drawCurve();
  }

  draw(span, seconds) {
    const range = this.#range;
    if (!range) return;
    Object.assign(this.#spanBar.style, placed(span, range));
    this.#head.style.left = placed({ start_seconds: seconds, end_seconds: seconds }, range).left;
    if (this.#bar.ariaValueText === clock(seconds)) return;
    this.#bar.ariaValueNow = seconds.toFixed(1);
    this.#bar.ariaValueText = clock(seconds);
  }

  #drawCurve() {
    if (!this.#range) return;
    const { start_seconds: start, end_seconds: end } = this.#range;
    const isShown = (span) => span.end_seconds > start && span.start_seconds < end;
    const shown = this.#steps.filter(isShown);
    const low = shown.reduce((least, step) => Math.min(least, step.score), Infinity);
    const high = shown.reduce((most, step) => Math.max(most, step.score), low + 0.01);
    const heights = shown.map((step) => 94 - (84 * (step.score - low)) / (high - low));
    const points = shown.map((step, place) => `${(1000 * (middle(step) - start)) / (end - start)},${heights[place]}`);
    const outline = `-5,105 -5,${heights[0]} ${points.join(" ")} 1005,${heights.at(-1)} 1005,105`;
    put(this.#curve, shown.length > 0 && svg("polygon", { class: "curve", points: outline }));
    put(this.#ends, h("span", {}, clock(start)), shown.length > 0 && h("span", {}, "relevance"), h("span", {}, clock(end)));
    this.#bar.ariaValueMin = start;
    this.#bar.ariaValueMax = end;
    this.#soughtBar.hidden = !this.sought || !isShown(this.sought);
    if (this.#soughtBar.hidden) return;
    this.#soughtBar.title = `Searched for: ${between(this.sought)}`;
    Object.assign(this.#soughtBar.style, placed(this.sought, this.#range));
  }

  #within(seconds) {
    return Math.min(this.#range.end_seconds, Math.max(this.#range.start_seconds, seconds));
  }

  #type(event) {
    const plays = event.key === " " || event.key === "Enter";
    if (!this.#range || event.ctrlKey || event.metaKey || event.altKey || !(plays || event.key in KEY_SECONDS)) return;
    event.preventDefault();
    event.stopPropagation();
    if (plays) this.#player.toggle();
    else this.#player.scrub(this.#within(this.#player.seconds + KEY_SECONDS[event.key]));
  }

  #press(event) {
    if (!this.#range) return;
    const { start_seconds: start, end_seconds: end } = this.#range;
    const bar = this.#bar;
    const handle = event.target.dataset.end;
    const move = ({ clientX }) => {
      const { left, width } = bar.getBoundingClientRect();
      const seconds = this.#within(start + ((end - start) * (clientX - left)) / width);
      if (handle) this.#onDrag(handle, seconds);
      else this.#player.scrub(seconds);
    };
    bar.setPointerCapture(event.pointerId);
    bar.onpointermove = move;
    bar.onlostpointercapture = () => (bar.onpointermove = null);
    if (!handle) move(event);
  }
}
