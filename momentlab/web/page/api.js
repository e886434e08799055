import { h } from "./dom.js";

export function address(path, values = {}) {
  const given = Object.entries(values).filter(([, value]) => value != null && value !== false && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

async function ask(url, options) {
  const answer = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer. Is `momentlab ui` still running?");
  });
  const body = await answer.json().catch(() => ({ detail: `The server failed with status ${answer.status}.` }));
  if (!answer.ok) throw Object.assign(new Error(body.detail), { status: answer.status });
  return body;
}

export const get = (what, values) => ask(address(`/api/${what}`, values));

export const post = (what, body) =>
  ask(`/api/${what}`, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

export const frameAddress = (video, seconds, side) => address("/api/frame", { video, seconds, side });

export function thumbnail(video, seconds, side = 320) {
  const hide = ({ target }) => (target.style.visibility = "hidden");
  return h("img", { src: frameAddress(video, seconds, side), alt: "", loading: "lazy", onerror: hide });
}

export function go(url) {
  history.pushState(null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}
