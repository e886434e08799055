// The keyboard in the review and among a search's results. A key acts at once, on what is showing.

import { h } from "./dom.js";

const NEVER_REPEATED = ["a", "x", "u", "e", "n"];

export const legend = (keys) => h("p.keys", {}, keys.map(([key, what]) => h("span", {}, h("kbd", {}, key), ` ${what}`)));

/** `actions` has a function for each key's name in lower case. */
export function bindKeys(actions, signal) {
  document.addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    if (!actions[key] || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("input:not([type=checkbox]), textarea, select")) return;
    if (key === " " && event.target.closest(".alerts, form, details")) return;
    event.preventDefault();
    if (!(event.repeat && NEVER_REPEATED.includes(key))) actions[key](event);
  }, { signal });
}

/** Enter and Escape leave the input, so that letters are shortcuts again. */
export function bindInput(input, { enter, escape }) {
  input.addEventListener("keydown", (event) => {
    const action = { Enter: enter, Escape: escape }[event.key];
    if (!action || event.isComposing) return;
    if (action() !== false) input.blur();
  });
}
