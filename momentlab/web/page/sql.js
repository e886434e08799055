import { post } from "./api.js";
import { between, count, h, load, notice, prose, put, table } from "./dom.js";
import { remember } from "./history.js";
import { Player } from "./player.js";
import { restore, store } from "./stored.js";

const STARTERS = {
  "Surest labels": "select video, start_seconds, end_seconds, query, confidence\nfrom labels order by confidence desc limit 50",
  "Commonest things": "select word, count(distinct video) as videos\nfrom nouns where rank <= 2 group by word order by videos desc limit 50",
  "Every car": "from search_all('a car')",
  "My corrections": "select video, start_seconds, end_seconds, verdict, query, original_query\nfrom corrections order by saved_at desc",
  "Worst answers": "select video, start_seconds, end_seconds, query, iou\nfrom predictions where system = 'model' order by iou limit 50",
};

const KEY = "momentlab.sql.1";

export function sql({ asked, library, signal }) {
  const kept = restore(KEY);
  const isKept = kept && (!asked.query || asked.query === kept.inAddress);
  // The editor's text, the query in the address that it grew from, and the query that this tab ran last.
  const draft = isKept ? kept : { text: asked.query ?? STARTERS["Surest labels"], inAddress: asked.query };
  const keep = (changes) => store(KEY, Object.assign(draft, changes));
  const editor = h("textarea", { rows: 5, spellcheck: "false", "aria-label": "SQL", autofocus: true, oninput: () => keep({ text: editor.value }) }, draft.text);
  const output = h("div");
  const screen = h("section.panel.screen", { hidden: true });
  const player = new Player(signal);

  function play(moment) {
    const close = () => {
      player.seek(moment.start_seconds);
      screen.hidden = true;
    };
    put(screen, player.element, h("div.caption", {}, h("strong.name", {}, moment.video), h("span.quiet", {}, between(moment)),
      h("button", { onclick: close }, "Close")));
    screen.hidden = false;
    player.show(moment.video, moment);
  }

  function run(query = editor.value) {
    editor.value = query;
    keep({ text: query, inAddress: query, ran: query });
    if (!signal.aborted) remember({ query });
    load(output, "Running…", async () => {
      const { columns, rows, more, plan } = await post("sql", { query });
      if (plan) return h("pre.scroll", {}, plan);
      if (!rows.length) return notice("No rows");
      const playable = ["video", "start_seconds", "end_seconds"].every((name) => columns.includes(name));
      const button = (row) => {
        const moment = Object.fromEntries(columns.map((name, place) => [name, row[place]]));
        return moment.video && moment.end_seconds > moment.start_seconds && h("button.small", { onclick: () => play(moment) }, "Play");
      };
      return [h("p.quiet", {}, more ? `The first ${count(rows.length, "row")}` : count(rows.length, "row")),
        table(playable ? ["", ...columns] : columns, rows.map((row) => [...(playable ? [button(row)] : []), ...row.map(cell)]))];
    }, run);
  }

  editor.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run();
  };
  // A query that came in a link, or was only typed, is shown, and left for the user to run.
  if (!library.tables.length) put(output, notice("No tables yet", prose("Run `momentlab run --videos DIR`.")));
  else if (isKept ? draft.text === draft.ran : !asked.query && library.tables.includes("labels")) run();
  return h("div.console", {},
    h("aside.panel", {}, h("h2", {}, "Tables"), h("div.tables", {}, library.tables.map((name) => h("button", { onclick: () => run(`from ${name} limit 50`) }, name)))),
    h("section.panel", {}, editor,
      h("div.bar.wrap", {}, h("button.primary", { onclick: () => run(), title: "Ctrl-Enter" }, "Run"),
        Object.entries(STARTERS).map(([name, query]) => h("button.chip", { onclick: () => run(query) }, name))), output),
    screen);
}

function cell(value) {
  if (value === null) return h("span.quiet", {}, "null");
  if (typeof value === "number") return Math.abs(value) < 0.01 ? Number(value.toPrecision(2)) : Number(value.toFixed(3));
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}
