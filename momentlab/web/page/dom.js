// Building the page. Text only ever becomes text nodes, so no name or sentence can become markup.

function fill(element, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return put(element, ...children);
}

export function put(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** `tag` may carry classes, as in "div.card.wide". */
export function h(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  return fill(document.createElement(name), { class: classes.join(" ") || null, ...properties }, children);
}

export function svg(tag, properties = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);
}

export const percent = (share) => `${100 * share}%`;
export const count = (number, noun, plural = `${noun}s`) => `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;
export const middle = (span) => (span.start_seconds + span.end_seconds) / 2;
export const between = (span) => `${clock(span.start_seconds)} – ${clock(span.end_seconds)}`;

const DATE_AND_TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const CLOCKS = { metadata: "its metadata", file: "its file's date" };

/** In the browser's own time zone. */
export const dateAndTime = (instant) => DATE_AND_TIME.format(new Date(instant));
export const recorded = ({ recorded_at, recorded_by }) => recorded_at && `${dateAndTime(recorded_at)}, by ${CLOCKS[recorded_by]}`;

export function withInterval({ value, low, high }) {
  return low == null ? value.toFixed(1) : `${value.toFixed(1)} (${low.toFixed(1)}–${high.toFixed(1)})`;
}

export function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  const hours = Math.floor(tenths / 36000);
  const minutes = Math.floor(tenths / 600) % 60;
  const rest = ((tenths % 600) / 10).toFixed(1).padStart(4, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

/** The style that puts a span in its place on a bar that shows `range`. */
export function placed(span, range) {
  const share = (time) =>
    Math.min(1, Math.max(0, (time - range.start_seconds) / (range.end_seconds - range.start_seconds)));
  const start = share(span.start_seconds);
  const end = share(span.end_seconds);
  return { left: percent(start), width: percent(end - start) };
}

export function boxStyle({ x0, y0, x1, y1 }) {
  return { left: percent(x0), top: percent(y0), width: percent(x1 - x0), height: percent(y1 - y0) };
}

/** One of the page's own sentences, in which backticks mark a command. */
export const prose = (text) => text.split("`").map((part, place) => (place % 2 ? h("code", {}, part) : part));

/** A click handler that ignores the rest of a double click, which would land on whatever came next. */
export const singleClick = (action) => (event) => event.detail > 1 || action();

export function verdictTag(label) {
  const tone = { rejected: "bad", accepted: "good", edited: "good", added: "good" }[label?.verdict];
  return tone && h(`span.tag.${tone}`, {}, label.verdict);
}

export function notice(title, ...details) {
  return h("div.notice", {}, h("h2", {}, title), details.map((detail) => detail && h("p", {}, detail)));
}

export function table(headings, rows) {
  const cell = (value) => h(typeof value === "number" ? "td.number" : "td", {}, value);
  return h("div.scroll", {}, h("table", {},
    h("thead", {}, h("tr", {}, headings.map((heading, place) =>
      h(typeof rows[0]?.[place] === "number" ? "th.number" : "th", {}, heading)))),
    h("tbody", {}, rows.map((row) => h("tr", {}, row.map(cell))))));
}

/** DuckDB points at a word with a caret on the line below, which needs letters of one width. */
export function errorText({ message }) {
  const [words, pointer, ...rest] = message.split(/\n+(LINE \d+: .*\n *\^+)/);
  return [h("p", {}, words), pointer && h("pre", {}, pointer, rest)];
}

/** Shows that `make` is at work, then what it made or why it failed. A later call overrides an earlier. */
export function load(element, what, make, retry = () => load(element, what, make)) {
  const failure = (error) => h("div.notice.failed", { role: "alert" },
    h("h2", {}, "That did not work"), errorText(error), h("button", { onclick: () => retry() }, "Try again"));
  put(element, h("div.notice", { role: "status" }, h("span.spinner"), h("p", {}, what)));
  element.ariaBusy = true;
  const loading = Promise.resolve().then(make).catch(failure).then((content) => {
    if (element.loading !== loading) return;
    element.ariaBusy = null;
    put(element, content);
  });
  element.loading = loading;
  return loading;
}

/** Resolves when `element` has loaded, and so have the parts that it then began to load. */
export async function allLoaded(element) {
  await element.loading;
  await Promise.all([...element.querySelectorAll("[aria-busy]")].map((part) => part.loading));
}
