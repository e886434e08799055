import { get, thumbnail } from "./api.js";
import { clock, count, h, notice, prose, recorded } from "./dom.js";
import { address, go } from "./history.js";

const PAGE = 48;

export async function videos({ asked }) {
  const offset = Number(asked.offset ?? 0);
  const { total, videos: found } = await get("videos", { containing: asked.containing, offset, most: PAGE });
  const input = h("input", { type: "search", value: asked.containing, placeholder: "Filter by name", "aria-label": "Filter by name" });
  const submit = (event) => {
    event.preventDefault();
    go(address("/videos", { containing: input.value.trim() }));
  };
  const page = (text, start) => start >= 0 && start < total && h("a.button", { href: address("/videos", { ...asked, offset: start }) }, text);
  const empty = asked.containing ? notice("No video has that in its name") : notice("No videos yet", prose("Run `momentlab run --videos DIR`."));
  return [
    h("form.bar", { onsubmit: submit }, input, h("button", {}, "Filter")),
    found.length ? h("div.grid", {}, found.map(card)) : empty,
    found.length > 0 && h("p.pages", {}, page("Previous", offset - PAGE),
      h("span.quiet", {}, `${offset + 1} to ${offset + found.length} of ${count(total, "file")}`), page("Next", offset + PAGE)),
  ];
}

function card(about) {
  const { video, status, reason, duration_seconds: duration } = about;
  const line = h("span.line", {}, h("span.name", { title: video }, video), status !== "ok" && h("span.tag.warn", { title: reason }, status));
  if (status === "skipped") return h("div.card", {}, h("span.thumb.absent", {}, reason), line);
  return h("a.card", { href: address("/video", { video }) },
    h("span.thumb", {}, thumbnail(video, duration / 2), h("span.time", {}, clock(duration))), line,
    about.recorded_at && h("span.recorded.quiet", {}, recorded(about)));
}
