// Saves that failed or were refused. They stay on screen, in every view, until the user settles them.

import { between, h, put, singleClick } from "./dom.js";
import { discardMark, retryMark } from "./marks.js";
import { recordsOf, tab, watch } from "./tab.js";
import { discard, keepTheirs, retry, saveMine } from "./verdicts.js";

export function alerts() {
  const element = h("div.alerts");
  const drawn = new Map();

  // An alert that has not changed stays in place, or a save in the background would swallow a click on it.
  function draw() {
    const verdicts = tab.outbox.filter((save) => save.error);
    const marks = tab.marks.filter((save) => save.error);
    for (const [save, alert] of drawn) {
      if (verdicts.includes(save) || marks.includes(save)) continue;
      alert.remove();
      drawn.delete(save);
    }
    for (const save of marks.filter((one) => !drawn.has(one))) drawn.set(save, element.appendChild(markAlert(save)));
    for (const save of verdicts) {
      if (!drawn.has(save)) drawn.set(save, element.appendChild(verdictAlert(save)));
      put(drawn.get(save).querySelector(".mine"), `Yours: ${describe(intended(save))}`);
    }
  }

  watch(draw);
  draw();
  return element;
}

const intended = ({ label }) => Object.assign({ ...label }, ...recordsOf(tab.outbox, label).map((save) => save.after));
const describe = (label) => `“${label.query}”, ${between(label)}, ${label.verdict}`;

function verdictAlert(save) {
  const { label, theirs } = save;
  const heading = `${save.undoes ? "Not undone" : "Not saved"}: “${label.query}” in ${label.video}`;
  const choices = theirs ? { "Save mine": saveMine, "Keep theirs": keepTheirs } : { Retry: retry, Discard: discard };
  return alertFor(save, heading, [h("p.mine"), theirs && h("p", {}, `Theirs: ${describe(theirs)}`)], choices);
}

function markAlert(save) {
  const { mark } = save;
  const heading = `Not saved: a mark in ${mark.video}`;
  return alertFor(save, heading, h("p", {}, `Yours: ${describe(mark)}`), { Retry: retryMark, Discard: discardMark });
}

function alertFor(save, heading, details, choices) {
  const buttons = Object.entries(choices).map(([text, action]) => h("button", { onclick: singleClick(() => action(save)) }, text));
  return h("section.panel", { role: "alert" },
    h("h2.bad", {}, heading), h("p", {}, save.error), details, h("div.bar.wrap", {}, buttons));
}
