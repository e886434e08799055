// One player for every view. It keeps the video's own clock, also when the server sends it in stretches.

import { frameAddress, get } from "./api.js";
import { boxStyle, clock, h, middle, put } from "./dom.js";
import { Timeline } from "./timeline.js";
import { boxAt } from "./track.js";

const CONTEXT_SECONDS = 60;

export class Player {
  boxes = [];
  ontime; // Told the playhead's seconds as they are drawn.
  #video = h("video", { playsinline: true, preload: "auto" });
  #box = h("div.box", { hidden: true });
  #picture = h("div.picture", { onclick: () => this.toggle() }, this.#video, this.#box);
  #message = h("p.message", { role: "status" });
  #button = h("button.play", { onclick: () => this.toggle() }, "Play");
  #clock = h("span.clock");
  #sound = h("input", { type: "checkbox", onchange: ({ target }) => (this.#video.muted = !target.checked) });
  #stretch;
  #stopAt = Infinity;
  #converts = false;
  #request; // The latest seek.

  /** `onDrag` makes the span's ends movable. */
  constructor(signal, onDrag) {
    const sound = h("label.check", {}, this.#sound, "Sound");
    this.timeline = new Timeline(this, onDrag);
    this.controls = h("div.controls", {}, this.#button, this.#clock, sound);
    this.element = h("div.player", {}, h("div.stage", {}, this.#picture, this.#message), this.timeline.element, this.controls);
    const video = this.#video;
    video.muted = true;
    video.onresize = () => this.#picture.style.setProperty("--shape", video.videoWidth / video.videoHeight);
    video.onplay = video.onpause = video.onemptied = () => (this.#button.textContent = video.paused ? "Play" : "Pause");
    video.onloadeddata = () => (video.videoWidth ? put(this.#message) : video.onerror());
    video.onended = () => {
      if (!this.#stretch) return;
      const { end_seconds: end, duration_seconds: duration } = this.#stretch;
      if (end < Math.min(duration, this.#stopAt)) this.seek(end, true);
    };
    video.onerror = () => {
      if (this.#converts || !this.#stretch) return put(this.#message, "This video cannot be played.");
      this.#converts = true;
      this.#stretch = null;
      this.seek(this.#request.seconds, this.#request.play);
    };
    const draw = () => {
      if (signal.aborted) return video.pause();
      if (this.#request) this.#draw();
      requestAnimationFrame(draw);
    };
    draw();
  }

  get seconds() {
    return this.#stretch ? this.#stretch.start_seconds + this.#video.currentTime : this.#request.seconds;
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
    this.timeline.range = range;
    this.boxes = [];
    this.#video.poster = frameAddress(name, middle(span));
    this.#stopAt = span.end_seconds;
    return this.seek(span.start_seconds, play);
  }

  /** Scrolls no further than it takes to show the player. */
  reveal() {
    this.element.scrollIntoView({ block: "nearest" });
  }

  replay() {
    this.#stopAt = this.span.end_seconds;
    this.seek(this.span.start_seconds, true);
  }

  /** It plays on past the span's end. */
  playFrom(seconds) {
    this.#stopAt = Infinity;
    this.seek(seconds, true);
  }

  unmute() {
    this.#sound.checked = true;
    this.#video.muted = false;
  }

  toggle() {
    const hasEnded = this.#stretch && this.#video.ended;
    if (!this.#video.paused) this.#video.pause();
    else if (hasEnded || Math.abs(this.seconds - this.span.end_seconds) < 0.15) this.replay();
    else this.seek(this.seconds, true);
  }

  /** Moves the playhead by hand. From there it plays on past the span's end. */
  scrub(seconds) {
    this.#stopAt = Infinity;
    this.seek(seconds, this.#stretch ? !this.#video.paused : this.#request.play);
  }

  async seek(seconds, play = false) {
    const request = { seconds, play };
    this.#request = request;
    if (seconds >= this.#stopAt) this.#stopAt = Infinity;
    const held = this.#stretch;
    const outside = held && (seconds < held.start_seconds || (seconds >= held.end_seconds && held.end_seconds < held.duration_seconds));
    if (!held || outside) {
      this.#stretch = null;
      this.#video.pause();
      put(this.#message, "Loading…");
      const found = await get("playback", { video: this.name, seconds, convert: this.#converts }).catch((error) => error);
      if (request !== this.#request) return;
      if (found instanceof Error) return put(this.#message, found.message);
      this.#stretch = found;
      this.#video.src = found.url;
    }
    this.timeline.range ??= {
      start_seconds: Math.max(0, this.span.start_seconds - CONTEXT_SECONDS),
      end_seconds: Math.min(this.#stretch.duration_seconds, this.span.end_seconds + CONTEXT_SECONDS),
    };
    this.#video.currentTime = seconds - this.#stretch.start_seconds;
    if (play) this.#video.play().catch(() => {}); // A newer request has interrupted it.
    else this.#video.pause();
  }

  #draw() {
    const now = this.seconds;
    if (now >= this.#stopAt && !this.#video.paused) {
      this.#video.pause();
      this.#stopAt = Infinity;
    }
    this.#clock.textContent = clock(now);
    this.timeline.draw(this.span, now);
    this.ontime?.(now);
    const box = boxAt(this.boxes, now);
    this.#box.hidden = !box;
    if (box) Object.assign(this.#box.style, boxStyle(box));
  }
}
