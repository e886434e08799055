import { h } from "./dom.js";
import { address } from "./history.js";

const CUT_SHORT = "The server's answer was cut short.";

async function request(url, options) {
  const answer = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer. Is `momentlab ui` still running?");
  });
  if (answer.ok) return answer;
  const body = await answer.json().catch(() => null);
  throw Object.assign(new Error(body?.detail ?? `The server failed with status ${answer.status}.`), { status: answer.status });
}

const whole = (body) => body.catch(() => Promise.reject(new Error(CUT_SHORT)));

function send(what, body, signal) {
  const headers = { "Content-Type": "application/json" };
  return request(`/api/${what}`, { method: "POST", headers, body: JSON.stringify(body), signal });
}

export async function get(what, values, signal) {
  const answer = await request(address(`/api/${what}`, values), { signal });
  return whole(answer.json());
}

export const post = (what, body, signal) => send(what, body, signal).then((answer) => whole(answer.json()));
export const postForFile = (what, body) => send(what, body).then((answer) => whole(answer.blob()));

export const frameAddress = (video, seconds, side) => address("/api/frame", { video, seconds, side });

export function thumbnail(video, seconds, side = 320) {
  const hide = ({ target }) => (target.style.visibility = "hidden");
  return h("img", { src: frameAddress(video, seconds, side), alt: "", loading: "lazy", onerror: hide });
}
