import { alerts } from "./alerts.js";
import { get } from "./api.js";
import { allLoaded, count, load } from "./dom.js";
import { go, returnToPlace, valuesInAddress } from "./history.js";
import { inspect } from "./inspect.js";
import { sendMarks } from "./marks.js";
import { flush } from "./outbox.js";
import { review } from "./review.js";
import { runs } from "./runs.js";
import { search } from "./search.js";
import { sql } from "./sql.js";
import { videos } from "./videos.js";

const VIEWS = { search, videos, video: inspect, review, sql, runs };
let leaving = new AbortController();

async function describeLibrary() {
  const library = await get("library");
  const minutes = library.seconds / 60;
  const length = minutes < 120 ? `${Math.ceil(minutes)} min` : count(Math.round(minutes / 60), "hour");
  document.querySelector("#library").textContent =
    [library.name, count(library.videos, "video"), library.videos && length].filter(Boolean).join(" · ");
  return library;
}

function show() {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const name = location.pathname.slice(1) || "search";
  const asked = valuesInAddress();
  document.title = `${asked.q || asked.video || name} · momentlab`;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.pathname.startsWith(`/${name}`) ? "page" : null;
  }
  const main = document.querySelector("main");
  load(main, "Loading…", async () => VIEWS[name]({ asked, library: await describeLibrary(), signal }))
    .then(() => main.querySelector("[autofocus]")?.focus({ preventScroll: true }));
  returnToPlace(allLoaded(main));
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']");
  if (link && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    go(link.href);
  }
});
addEventListener("popstate", show);
document.body.append(alerts());
// Saves that a reload interrupted.
flush();
sendMarks();
show();
