// A form for a label that the pipeline did not make. What was typed stays until the server has it.

import { post } from "./api.js";
import { h, put } from "./dom.js";

/** `open` starts it from what `player` shows. `onAdded` is given the saved label. */
export function labelForm(player, onAdded) {
  const time = (name) => h("input", { type: "number", min: 0, step: "any", required: true, "aria-label": name });
  const start = time("Start in seconds");
  const end = time("End in seconds");
  const sentence = h("input", { "aria-label": "New label", placeholder: "What happens", required: true, maxlength: 2000 });
  const save = h("button.primary", {}, "Save label");
  const problem = h("div");
  const element = h("form.adding", { hidden: true, onsubmit: submit, onkeydown: ({ key }) => key === "Escape" && close() },
    h("div.bar.wrap", {}, sentence),
    h("div.bar.wrap", {}, h("label", {}, "From", start), h("label", {}, "to", end), save,
      h("button", { type: "button", onclick: close }, "Cancel")),
    problem);
  let video;

  function open() {
    if (element.hidden) {
      video = player.name;
      start.value = Number(player.span.start_seconds.toFixed(2));
      end.value = Number(player.span.end_seconds.toFixed(2));
      element.hidden = false;
    }
    sentence.focus();
  }

  function close() {
    document.activeElement.blur();
    element.hidden = true;
    sentence.value = "";
    put(problem);
  }

  async function submit(event) {
    event.preventDefault();
    save.disabled = true;
    try {
      const label = { video, start_seconds: start.valueAsNumber, end_seconds: end.valueAsNumber, query: sentence.value };
      const saved = await post("labels", label);
      close();
      onAdded(saved);
    } catch (error) {
      put(problem, h("p.bad", { role: "alert" }, error.message));
    }
    save.disabled = false;
  }

  return { element, open };
}
