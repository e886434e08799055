import { get } from "./api.js";
import { h, load, notice, prose, put } from "./dom.js";
import { address, go } from "./history.js";
import { results } from "./results.js";

export function search({ asked, library, signal }) {
  const input = h("input", {
    type: "search", value: asked.q, placeholder: "Describe a moment", "aria-label": "Sentence", maxlength: 2000, autofocus: !asked.q,
  });
  const submit = (event) => {
    event.preventDefault();
    go(address("/search", { q: input.value.trim(), video: asked.video }));
  };
  const body = h("div");
  if (!library.tables.includes("embeddings")) {
    put(body, notice("Nothing to search yet", prose("Run `momentlab run --videos DIR`. Search works as soon as the videos are embedded.")));
  } else if (asked.q) {
    load(body, "Searching…", async () => {
      const moments = await get("search", asked);
      const anyway = h("a.button", { href: address("/search", { ...asked, closest: true }) }, "Show the closest anyway");
      return moments.length ? results(moments, asked, signal) : notice("Nothing matches", `No moment looks enough like “${asked.q}”.`, anyway);
    });
  } else {
    const ideas = library.suggestions.map((q) => h("a.chip", { href: address("/search", { q, video: asked.video }) }, q));
    put(body, notice("Find a moment", "Say what is seen, in any language. Speech and subtitles are not searched.", ideas.length > 0 && ideas));
  }
  return [
    h("form.bar", { role: "search", onsubmit: submit }, input, h("button.primary", {}, "Search")),
    asked.video && h("p.quiet", {}, `Only in ${asked.video}. `, h("a", { href: address("/search", { q: asked.q }) }, "Search everything")),
    body,
  ];
}
