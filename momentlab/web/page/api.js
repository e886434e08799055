import { h } from "./dom.js";
import { address } from "./history.js";

async function ask(url, options) {
  const answer = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer. Is `momentlab ui` still running?");
  });
  const body = await answer.json().catch(() => null);
  if (answer.ok && body) return body;
  const fallback = answer.ok ? "The server's answer was cut short." : `The server failed with status ${answer.status}.`;
  throw Object.assign(new Error(body?.detail ?? fallback), { status: answer.status });
}

export const get = (what, values, signal) => ask(address(`/api/${what}`, values), { signal });

export function post(what, body, signal) {
  const headers = { "Content-Type": "application/json" };
  return ask(`/api/${what}`, { method: "POST", headers, body: JSON.stringify(body), signal });
}

export const frameAddress = (video, seconds, side) => address("/api/frame", { video, seconds, side });

export function thumbnail(video, seconds, side = 320) {
  const hide = ({ target }) => (target.style.visibility = "hidden");
  return h("img", { src: frameAddress(video, seconds, side), alt: "", loading: "lazy", onerror: hide });
}
