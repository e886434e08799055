import { get } from "./api.js";
import { count, h, load, percent, prose, svg, table, withInterval } from "./dom.js";
import { precisionPanel } from "./precision.js";

const SYSTEMS = { model: "the model", shuffled: "with shuffled queries", constant: "a constant guess", whole_video: "the whole video", random: "a random span" };
const METRICS = { miou: "mIoU", "r1@0.5": "R1@0.5", m_viou: "m_vIoU", highlight_map: "Highlight mAP", top5_map: "Top-5 mAP" };
const LABEL_FIGURES = {
  count: "labels", wordings: "wordings", variety: "variety, %", repeats: "repeats in a video, %", coverage: "time covered, %",
  agreement: "both sources agree, %", precision: "precision against annotations, %", recall: "recall of annotations, %",
};
const MOST_LISTED = 200;

export async function runs({ signal }) {
  const first = await get("runs", { wait: 0 }, signal);
  const { curves, metrics, model_warning: warning } = first;
  const states = h("div.stack");
  load(states, "Checking the stages…", async () => statePanels(await checked(first, signal)));
  const scores = metrics.filter((row) => row.truth === "annotations" && row.system !== "labels");
  const described = metrics.filter((row) => row.system === "labels");
  return h("div.split.even", {},
    states,
    h("div.stack", {},
      panel("Accuracy",
        warning && h("p", {}, h("span.tag.warn", {}, "ignores the query"), " ", prose(warning)),
        quiet(scores.length ? "Percentages, with 95% intervals." : "Only people's labels can tell. Set `evaluate.annotations`."),
        Object.entries(METRICS).map(([metric, title]) => bars(title, scores.filter((row) => row.metric === metric)))),
      panel("Labels",
        described.length > 0 && table(["figure", "value"], described.map((row) => [LABEL_FIGURES[row.metric], figure(row)])),
        precisionPanel(signal)),
      panel("Training", Object.keys(curves).length ? Object.entries(curves).map(([name, rows]) => chart(name, rows)) : quiet("No model has been trained."))));
}

/** DVC takes seconds over a large library, and the rest of the page does not wait for it. */
async function checked(answer, signal) {
  while (answer.is_checking) answer = await get("runs", { wait: 0 }, signal);
  return answer;
}

function statePanels({ running, stages, troubled }) {
  const stale = Object.values(stages).filter((reasons) => reasons?.length).length;
  const state = (reasons) => !reasons ? h("span.tag", {}, "off") : reasons.length ? h("span.tag.warn", {}, "stale") : h("span.tag.good", {}, "up to date");
  return [
    panel("Stages", quiet(running ? `Running now: ${running}` : stale ? `${count(stale, "stage")} would run on the next \`momentlab run\`.` : "Everything is up to date."),
      table(["stage", "state", "why"], Object.entries(stages).map(([name, reasons]) => [name, state(reasons), reasons?.join("; ")]))),
    panel("Videos not read whole", troubled.length
      ? table(["video", "status", "reason"], troubled.slice(0, MOST_LISTED).map(({ video, status, reason }) => [video, status, reason])) : quiet("None."),
      troubled.length > MOST_LISTED && quiet(`\`momentlab status\` lists all ${troubled.length}.`)),
  ];
}

const panel = (title, ...content) => h("section.panel", {}, h("h2", {}, title), content);
const quiet = (text) => h("p.quiet", {}, prose(text));
const figure = (row) => (["count", "wordings"].includes(row.metric) ? row.value.toLocaleString("en") : withInterval(row));

function bars(title, rows) {
  return rows.length > 0 && [h("h3", {}, title), rows.map(({ system, value, low, high }) => h("div.word", {},
    h("span.words", {}, SYSTEMS[system]),
    h(system === "model" ? "span.meter" : "span.meter.baseline", {}, h("span", { style: { width: percent(value / 100) } }),
      low != null && h("i", { style: { left: percent(low / 100), width: percent((high - low) / 100) } })),
    h("span.quiet", {}, withInterval({ value, low, high }))))];
}

/** A small chart for each loss, on its own scale. */
function chart(name, rows) {
  const one = (loss) => {
    const values = rows.filter((row) => loss in row).map((row) => row[loss]);
    const low = Math.min(...values);
    const high = Math.max(...values);
    const points = values.map((value, place) => `${(100 * place) / Math.max(values.length - 1, 1)},${37 - (34 * (value - low)) / (high - low || 1)}`);
    return h("figure", {}, svg("svg", { viewBox: "0 0 100 40", preserveAspectRatio: "none", role: "img", "aria-label": `${loss} by epoch` }, svg("polyline", { points: points.join(" ") })),
      h("figcaption.line", {}, h("span.name", {}, loss), h("span.quiet", {}, `${values[0].toPrecision(3)} → ${values.at(-1).toPrecision(3)}`)));
  };
  return [h("h3", {}, `${name}, ${count(rows.length, "epoch")}`), h("div.charts", {}, Object.keys(rows[0]).filter((key) => key !== "epoch").map(one))];
}
