// Saves that failed or were refused. They stay on screen, in every view, until the user settles them.

import { between, h, put, singleClick } from "./dom.js";
import { recordsOf, tab, watch } from "./tab.js";
import { discard, keepTheirs, retry, saveMine } from "./verdicts.js";

export function alerts() {
  const element = h("div.alerts");
  const drawn = new Map();

  // An alert that has not changed stays in place, or a save in the background would swallow a click on it.
  function draw() {
    for (const [save, alert] of drawn) {
      if (save.error && tab.outbox.includes(save)) continue;
      alert.remove();
      drawn.delete(save);
    }
    for (const save of tab.outbox.filter((one) => one.error)) {
      if (!drawn.has(save)) drawn.set(save, element.appendChild(alertFor(save)));
      put(drawn.get(save).querySelector(".mine"), `Yours: ${describe(intended(save))}`);
    }
  }

  watch(draw);
  draw();
  return element;
}

const intended = ({ label }) => Object.assign({ ...label }, ...recordsOf(tab.outbox, label).map((save) => save.after));
const describe = (label) => `“${label.query}”, ${between(label)}, ${label.verdict}`;

function alertFor(save) {
  const { label, theirs } = save;
  const button = (text, action) => h("button", { onclick: singleClick(() => action(save)) }, text);
  const choices = theirs
    ? [button("Save mine", saveMine), button("Keep theirs", keepTheirs)]
    : [button("Retry", retry), button("Discard", discard)];
  return h("section.panel", { role: "alert" },
    h("h2.bad", {}, `${save.undoes ? "Not undone" : "Not saved"}: “${label.query}” in ${label.video}`),
    h("p", {}, save.error),
    h("p.mine"),
    theirs && h("p", {}, `Theirs: ${describe(theirs)}`),
    h("div.bar.wrap", {}, choices));
}
