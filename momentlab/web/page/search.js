import { get } from "./api.js";
import { count, h, load, notice, prose, put } from "./dom.js";
import { address } from "./history.js";
import { markList } from "./marking.js";
import { loadMarks } from "./marks.js";
import { questionForm, questionInAddress } from "./question.js";
import { PAGE, results } from "./results.js";

export function search({ asked, library, signal }) {
  const question = questionInAddress();
  const body = h("div");
  if (!library.is_searchable) {
    put(body, notice("Nothing to search yet", prose("Run `momentlab run --videos DIR`. Search works as soon as the first videos are embedded.")));
  } else if (question.q.length) {
    load(body, "Searching…", () => answer(question, asked, signal));
  } else {
    load(body, "Loading…", () => invitation(question.options, library.suggestions));
  }
  return [questionForm(question), library.unfinished && h("p.quiet", { role: "status" }, prose(library.unfinished)), body];
}

async function answer({ q, options }, asked, signal) {
  const find = (top) => get("search", { q, ...options, closest: asked.closest, top }, signal);
  const top = Number(asked.top ?? PAGE);
  await loadMarks(q);
  const moments = await find(top);
  if (moments.length) return results(moments, { sentences: q, options, top, find }, asked, signal);
  const closest = { q, ...options, all: null, min_probability: null, closest: true };
  const anyway = !asked.closest && h("a.button", { href: address("/search", closest) }, "Show the closest anyway");
  const among = Object.keys(options).length ? ", with these options" : "";
  const sought = q.length > 1 ? "any of the sentences" : `“${q[0]}”`;
  return [notice("Nothing matches", `No moment is enough like ${sought}${among}.`, anyway), markList(signal)];
}

async function invitation(options, suggestions) {
  const standing = await get("standing").catch((error) => error); // A half-edited params.yaml stops no search.
  const link = (values, ...content) => h("a.chip", { href: address("/search", { ...options, ...values }) }, content);
  // The counts are the whole library's, so they would not hold under a filter.
  const tally = (matches) => !Object.keys(options).length && h("span.quiet", {}, ` · ${matches ? count(matches, "match", "matches") : "none so far"}`);
  return [
    notice("Find a moment",
      "Type what is seen or what is said, in any language. Paste several sentences, one a line, to ask them all.",
      suggestions.length > 0 && suggestions.map((q) => link({ q }, q))),
    standing.message && h("p.standing.quiet", {}, `The saved sentences cannot be read. ${standing.message}`),
    standing.length > 0 && h("section.standing", {}, h("h2", {}, "Saved sentences"),
      standing.map(({ query, matches, min_probability, found_in }) =>
        link({ q: query, all: true, min_probability, found_in: found_in === "both" ? null : found_in }, query, tally(matches)))),
  ];
}
