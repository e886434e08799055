// The results on the page, as a file for another tool.

import { postForFile } from "./api.js";
import { errorText, h, put } from "./dom.js";

const FORMATS = {
  csv: "Table, CSV", arrow: "Table, Arrow",
  otio: "Timeline, OpenTimelineIO", edl: "Timeline, EDL", xml: "Timeline, FCP XML", mp4: "Reel, MP4",
};
const TABLES = ["csv", "arrow"];
const KEPT_MILLISECONDS = 60_000; // The browser reads the file some time after the click.

/** `current` gives the results to write. */
export function downloadForm(current) {
  const padding = h("input", { type: "number", min: 0, step: "any", value: 0, required: true, disabled: true });
  const caution = h("p.warn", { hidden: true }, "An EDL has one kind of timecode. Videos at other frame rates may be cut in the wrong place.");
  const adapt = () => {
    padding.disabled = TABLES.includes(format.value);
    caution.hidden = format.value !== "edl";
  };
  const format = h("select", { "aria-label": "Format", onchange: adapt },
    Object.entries(FORMATS).map(([value, name]) => h("option", { value }, name)));
  const button = h("button", {}, "Save");
  const status = h("div", { role: "status" });

  async function submit(event) {
    event.preventDefault();
    const asked = { format: format.value, padding_seconds: padding.disabled ? 0 : padding.valueAsNumber, results: current() };
    button.disabled = true;
    put(status, h("p.quiet", {}, "Writing…"));
    try {
      const url = URL.createObjectURL(await postForFile("download", asked));
      h("a", { href: url, download: `results.${asked.format}` }).click();
      setTimeout(() => URL.revokeObjectURL(url), KEPT_MILLISECONDS);
      put(status);
    } catch (error) {
      put(status, h("div.bad", {}, errorText(error)));
    }
    button.disabled = false;
  }

  return h("details.download", {}, h("summary", {}, "Download"),
    h("form.bar.wrap", { onsubmit: submit }, format, h("label.check", {}, "Padding, s", padding), button),
    h("p.quiet", {}, "It holds these results, but for those marked wrong."), caution, status);
}
