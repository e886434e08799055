// What a search asks. The address, the form and the API use the same names for it.

import { h } from "./dom.js";
import { address, go, valuesInAddress } from "./history.js";

const LISTS = ["q", "without", "video"];
const OPTIONS = ["all", "found_in", "min_probability", "without", "video", "folder", "since", "until", "where"];
const SOURCES = { "": "Pictures and speech", pictures: "Pictures", speech: "Speech" };

const isGiven = (value) => [value].flat().some(Boolean);

/** `q` is a list of sentences. `options` has only those that are in use. */
export function questionInAddress() {
  const values = valuesInAddress(LISTS);
  const options = OPTIONS.filter((name) => isGiven(values[name])).map((name) => [name, values[name]]);
  const sentences = values.q.map((sentence) => sentence.trim()).filter(Boolean);
  return { q: [...new Set(sentences)], options: Object.fromEntries(options) };
}

export function questionForm({ q, options }) {
  const lines = (name, values, properties) => h("textarea.lines", { name, rows: 1, ...properties }, values?.join("\n"));
  const text = (name, properties) => h("input", { name, value: options[name], ...properties });
  const field = (label, control) => h("label", {}, h("span.quiet", {}, label), control);
  const sentence = lines("q", q, { placeholder: "Describe a moment", "aria-label": "Sentence", enterkeyhint: "search", autofocus: !q.length });
  const inUse = Object.keys(options).length > 0;
  const form = h("form.question", { role: "search", onsubmit: submit },
    h("div.bar", {}, sentence, h("button.primary", {}, "Search")),
    h("details", { open: inUse }, h("summary", {}, "Options"),
      h("div.options", {},
        field("Search in", h("select", { name: "found_in" },
          Object.entries(SOURCES).map(([value, name]) => h("option", { value, selected: value === options.found_in }, name)))),
        field("Without", lines("without", options.without, { placeholder: "a phrase a line" })),
        field("Only in videos", lines("video", options.video, { placeholder: "a name a line", spellcheck: "false" })),
        field("Only in folder", text("folder", { spellcheck: "false" })),
        field("Least probability", text("min_probability", { type: "number", min: 0, max: 1, step: "any", placeholder: "0 to 1" })),
        field("Since", text("since", { placeholder: "yesterday" })),
        field("Until", text("until", { placeholder: "2027-01-31 18:00" })),
        field("Where, in SQL over videos", text("where", { placeholder: "width >= 1280", spellcheck: "false" })),
        h("div.line", {},
          h("label.check", {}, h("input", { type: "checkbox", name: "all", value: "true", checked: options.all === "true" }), "Every occurrence"),
          inUse && h("a", { href: address("/search", { q }) }, "Clear")))));

  sentence.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  };

  function submit(event) {
    event.preventDefault();
    const typed = [...new FormData(form)].map(([name, value]) => [name, valuesOf(name, value)]);
    go(address("/search", { ...Object.fromEntries(typed), boxes: valuesInAddress().boxes }));
  }

  return form;
}

function valuesOf(name, typed) {
  const lines = typed.split(/\r?\n/).filter((line) => line.trim());
  return name === "video" ? lines : lines.map((line) => line.trim()); // A file's name may start with a space.
}
