// What is said in the player's video. It follows the playhead, and a click on a line plays it.

import { get } from "./api.js";
import { clock, h, put } from "./dom.js";

const SOURCES = { file: "subtitle file", track: "subtitle track", whisper: "Whisper" };
const LANGUAGES = new Intl.DisplayNames(undefined, { type: "language" });

export class Transcript {
  element = h("div.transcript", { hidden: true });
  #list = h("div.spoken");
  #lines = [];
  #tracks;
  #current;
  #video;
  #player;
  #signal;

  constructor(player, signal) {
    this.#player = player;
    this.#signal = signal;
    player.ontime = (seconds) => this.#follow(seconds);
  }

  /** Of several tracks, it opens the one that `quote` is from. */
  async show(video, quote) {
    if (video !== this.#video) {
      this.#video = video;
      this.element.hidden = true;
      this.#tracks = get("transcript", { video }, this.#signal).then((lines) => Map.groupBy(lines, (line) => line.track), () => new Map());
    }
    const tracks = [...(await this.#tracks).values()];
    if (video !== this.#video || !tracks.length) return;
    const chosen = tracks.find((lines) => lines.some(({ text }) => quote?.startsWith(text))) ?? tracks[0];
    const chooser = h("select", { "aria-label": "Track", onchange: ({ target }) => this.#open(tracks[target.value]) },
      tracks.map((lines, number) => h("option", { value: number, selected: lines === chosen }, nameOf(lines[0]))));
    put(this.element, h("div.line", {}, h("h3", {}, "Transcript"), tracks.length > 1 ? chooser : h("span.quiet", {}, nameOf(chosen[0]))), this.#list);
    this.element.hidden = false;
    this.#open(chosen);
  }

  #open(lines) {
    if (lines === this.#lines) return;
    this.#lines = lines;
    this.#current = null;
    const rows = document.createDocumentFragment(); // Hours of lines are too many to pass as arguments.
    for (const line of lines) {
      rows.append(h("button.said", { onclick: () => this.#play(line) },
        h("span.clock", {}, clock(line.start_seconds)), h("span.words", { lang: line.language, dir: "auto" }, line.text)));
    }
    put(this.#list, rows);
  }

  #play(line) {
    this.#player.unmute();
    this.#player.playFrom(line.start_seconds);
  }

  #follow(seconds) {
    const row = this.#list.children[this.#lines.findLastIndex((line) => line.start_seconds <= seconds + 0.05)];
    if (row === this.#current || this.element.hidden) return;
    this.#current?.removeAttribute("aria-current");
    this.#current = row;
    if (!row) return;
    row.ariaCurrent = true;
    // Under the pointer it stays still, so that a click lands on the line that was meant.
    if (!this.#list.matches(":hover")) this.#list.scrollTop = row.offsetTop - this.#list.clientHeight / 3;
  }
}

function nameOf({ language, source }) {
  return [language && LANGUAGES.of(language), SOURCES[source]].filter(Boolean).join(", ");
}
