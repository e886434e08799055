// One player for every view. It keeps the video's own clock, also when the server sends it in stretches.

import { frameAddress, get } from "./api.js";
import { boxStyle, clock, h, middle, placed, put, svg } from "./dom.js";

const CONTEXT_SECONDS = 60;

export class Player {
  #video = h("video", { playsinline: true, preload: "auto" });
  #box = h("div.box", { hidden: true });
  #picture = h("div.picture", { onclick: () => this.toggle() }, this.#video, this.#box);
  #message = h("p.message", { role: "status" });
  #curve = svg("svg", { viewBox: "0 0 1000 100", preserveAspectRatio: "none", "aria-hidden": "true" });
  #spanBar = h("div.span");
  #head = h("div.head");
  #timeline = h("div.timeline", { onpointerdown: (event) => this.#press(event) }, this.#curve, this.#spanBar, this.#head);
  #button = h("button.play", { onclick: () => this.toggle() }, "Play");
  #clock = h("span.clock");
  #ends = h("div.ends");
  #stretch;
  #range;
  #boxes = [];
  #steps = [];
  #stopAt = Infinity;
  #converts = false;
  #request;

  /** `onDrag` makes the span's ends movable. */
  constructor(signal, onDrag) {
    const sound = h("label.check", {}, h("input", { type: "checkbox", onchange: ({ target }) => (this.#video.muted = !target.checked) }), "Sound");
    this.controls = h("div.controls", {}, this.#button, this.#clock, sound);
    this.element = h("div.player", {}, h("div.stage", {}, this.#picture, this.#message), this.#timeline, this.#ends, this.controls);
    this.onDrag = onDrag;
    if (onDrag) put(this.#spanBar, ["start_seconds", "end_seconds"].map((end) => h("i.handle", { "data-end": end })));
    const video = this.#video;
    video.muted = true;
    video.onresize = () => this.#picture.style.setProperty("--shape", video.videoWidth / video.videoHeight);
    video.onplay = video.onpause = () => (this.#button.textContent = video.paused ? "Play" : "Pause");
    video.onloadeddata = () => (video.videoWidth ? put(this.#message) : video.onerror());
    video.onended = () => {
      const { end_seconds: end, duration_seconds: duration } = this.#stretch;
      if (end < Math.min(duration, this.#stopAt)) this.seek(end, true);
    };
    video.onerror = () => {
      if (this.#converts || !this.#stretch) return put(this.#message, "This video cannot be played.");
      this.#converts = true;
      this.#stretch = null;
      this.seek(this.span.start_seconds, true);
    };
    const draw = () => {
      if (signal.aborted) return video.pause();
      if (this.#stretch && this.#range) this.#draw();
      requestAnimationFrame(draw);
    };
    draw();
  }

  get seconds() {
    return this.#stretch ? this.#stretch.start_seconds + this.#video.currentTime : this.span.start_seconds;
  }

  /** Plays a span of a video. The timeline shows `range`, or else what is around the span. */
  show(name, span, { range, play = true } = {}) {
    if (name !== this.name) {
      this.name = name;
      this.#stretch = null;
      this.#converts = false;
      this.#video.removeAttribute("src");
      this.#video.load();
    }
    this.span = span;
    this.#range = range;
    this.#boxes = [];
    this.#steps = [];
    this.#box.hidden = true;
    this.#video.poster = frameAddress(name, middle(span));
    this.#stopAt = span.end_seconds;
    return this.seek(span.start_seconds, play);
  }

  replay() {
    this.#stopAt = this.span.end_seconds;
    this.seek(this.span.start_seconds, true);
  }

  toggle() {
    if (!this.#video.paused) this.#video.pause();
    else if (this.#video.ended || Math.abs(this.seconds - this.span.end_seconds) < 0.15) this.replay();
    else this.seek(this.seconds, true);
  }

  async seek(seconds, play = false) {
    const request = Symbol();
    this.#request = request;
    const held = this.#stretch;
    const outside = held && (seconds < held.start_seconds || (seconds >= held.end_seconds && held.end_seconds < held.duration_seconds));
    if (!held || outside) {
      put(this.#message, "Loading…");
      const found = await get("playback", { video: this.name, seconds, convert: this.#converts }).catch((error) => error);
      if (request !== this.#request) return;
      if (found instanceof Error) return put(this.#message, found.message);
      this.#stretch = found;
      this.#video.src = found.url;
    }
    this.#range ??= {
      start_seconds: Math.max(0, this.span.start_seconds - CONTEXT_SECONDS),
      end_seconds: Math.min(this.#stretch.duration_seconds, this.span.end_seconds + CONTEXT_SECONDS),
    };
    this.curve = this.#steps;
    this.#video.currentTime = seconds - this.#stretch.start_seconds;
    if (play) this.#video.play().catch(() => {}); // A newer request has interrupted it.
    else this.#video.pause();
  }

  set boxes(boxes) {
    this.#boxes = boxes;
  }

  set curve(steps) {
    this.#steps = steps;
    if (!this.#range) return;
    const { start_seconds: start, end_seconds: end } = this.#range;
    const shown = steps.filter((step) => step.end_seconds > start && step.start_seconds < end);
    const low = shown.reduce((least, step) => Math.min(least, step.score), Infinity);
    const high = shown.reduce((most, step) => Math.max(most, step.score), low + 0.01);
    const heights = shown.map((step) => 94 - (84 * (step.score - low)) / (high - low));
    const points = shown.map((step, place) => `${(1000 * (middle(step) - start)) / (end - start)},${heights[place]}`);
    const outline = `-5,105 -5,${heights[0]} ${points.join(" ")} 1005,${heights.at(-1)} 1005,105`;
    put(this.#curve, shown.length > 0 && svg("polygon", { class: "curve", points: outline }));
    put(this.#ends, h("span", {}, clock(start)), shown.length > 0 && h("span", {}, "relevance"), h("span", {}, clock(end)));
  }

  #draw() {
    const now = this.seconds;
    if (now >= this.#stopAt && !this.#video.paused) {
      this.#video.pause();
      this.#stopAt = Infinity;
    }
    this.#clock.textContent = clock(now);
    Object.assign(this.#spanBar.style, placed(this.span, this.#range));
    this.#head.style.left = placed({ start_seconds: now, end_seconds: now }, this.#range).left;
    this.#box.hidden = !this.#boxes.length || now < this.span.start_seconds - 0.1 || now > this.span.end_seconds + 0.1;
    if (this.#box.hidden) return;
    const after = this.#boxes.find((box) => box.time_seconds >= now) ?? this.#boxes.at(-1);
    const before = this.#boxes.findLast((box) => box.time_seconds <= now) ?? after;
    const share = (now - before.time_seconds) / (after.time_seconds - before.time_seconds || Infinity);
    const sides = ["x0", "y0", "x1", "y1"].map((side) => [side, before[side] + share * (after[side] - before[side])]);
    Object.assign(this.#box.style, boxStyle(Object.fromEntries(sides)));
  }

  #press(event) {
    if (!this.#range) return;
    const { start_seconds: start, end_seconds: end } = this.#range;
    const bar = this.#timeline;
    const handle = event.target.dataset.end;
    const move = ({ clientX }) => {
      const { left, width } = bar.getBoundingClientRect();
      const seconds = start + (end - start) * Math.min(1, Math.max(0, (clientX - left) / width));
      if (handle) this.onDrag(handle, seconds);
      else this.seek(seconds, !this.#video.paused);
    };
    this.#stopAt = Infinity;
    bar.setPointerCapture(event.pointerId);
    bar.onpointermove = move;
    bar.onlostpointercapture = () => (bar.onpointermove = null);
    if (!handle) move(event);
  }
}
