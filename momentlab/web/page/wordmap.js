// How much of each clip's attention each word of a sentence gets.

import { get } from "./api.js";
import { between, h, load, middle } from "./dom.js";

export function wordMap(video, sentence, range) {
  const input = h("input", { value: sentence, "aria-label": "Sentence for the map of words" });
  const map = h("div.wordmap");
  const draw = () => load(map, "Reading…", async () => {
    const every = await get("relevance", { q: input.value, video, words: true });
    const steps = every.filter((step) => middle(step) >= range.start_seconds && middle(step) <= range.end_seconds);
    const most = Math.max(...steps.flatMap((step) => step.words.map(([, share]) => share)), 1e-4);
    return steps[0].words.map(([word], row) => h("div", {}, h("span.name", {}, word), steps.map((step) =>
      h("i", { title: `${between(step)}: ${step.words[row][1]}`, style: { opacity: 0.06 + step.words[row][1] / most } }))));
  });
  if (sentence) draw();
  const submit = (event) => {
    event.preventDefault();
    draw();
  };
  return [h("h3", {}, "Words against clips"), h("form.bar", { onsubmit: submit }, input, h("button", {}, "Show")), map];
}
