// How many labels are true, from the verdicts on the random sample. It follows them as they are saved.

import { get } from "./api.js";
import { h, put, table, withInterval } from "./dom.js";
import { address } from "./history.js";
import { tab, watch } from "./tab.js";

export function precisionPanel(signal) {
  const element = h("div.precision");
  let latest;
  let wasSaving = false;

  async function draw() {
    const mine = (latest = Symbol());
    const rows = await get("precision", {}, signal).catch(() => null); // The next verdict tries again.
    if (!rows || mine !== latest) return;
    const invitation = ["Judge ", h("a", { href: address("/review", { sample: true }) }, "a random sample"), " in order, to see how many labels are true."];
    put(element, rows.length
      ? table(["confidence", "judged", "true, % (95% interval)"], rows.map((row) => [row.confidence, row.judged, withInterval(row)]))
      : h("p.quiet", {}, invitation));
  }

  watch(() => {
    if (wasSaving && !tab.outbox.length) draw();
    wasSaving = tab.outbox.length > 0;
  }, signal);
  draw();
  return element;
}
