// The address holds what a view shows, and its entry in the history how far it was scrolled.

export function address(path, values = {}) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().map((one) => [name, one]));
  const given = pairs.filter(([, value]) => value != null && value !== false && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

/** The values in the address, with a list for each of the names in `repeated`. */
export function valuesInAddress(repeated = []) {
  const given = new URLSearchParams(location.search);
  const lists = repeated.map((name) => [name, given.getAll(name)]);
  return Object.fromEntries([...given, ...lists]);
}

export function go(url) {
  keepPlace();
  history.pushState(null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Changes values in the address, and leaves the view as it is. */
export function remember(changes) {
  const names = new URLSearchParams(location.search).keys();
  const values = { ...valuesInAddress([...names]), ...changes };
  history.replaceState(history.state, "", address(location.pathname, values));
}

/** Draws the view afresh and from the top, with `changes` in its address. */
export function reopen(changes) {
  remember(changes);
  history.replaceState(null, "");
  dispatchEvent(new PopStateEvent("popstate"));
}

let arriving = null;

// A view that is still loading is short, so the browser has scrolled it up.
function keepPlace() {
  if (!arriving) history.replaceState({ scrollY }, "");
}

/** Scrolls to where this entry was left, once `drawn` has resolved. */
export async function returnToPlace(drawn) {
  arriving = drawn;
  scrollTo(0, 0);
  await drawn;
  if (arriving !== drawn) return;
  arriving = null;
  if (history.state?.scrollY) scrollTo(0, history.state.scrollY);
}

history.scrollRestoration = "manual"; // The browser would try before the view is there.
addEventListener("scrollend", keepPlace);
addEventListener("beforeunload", keepPlace);
