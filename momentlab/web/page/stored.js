// Values that last as long as the tab. Storage may be switched off or full, and the page works without it.

export function restore(key) {
  try {
    return JSON.parse(sessionStorage.getItem(key));
  } catch {
    return null;
  }
}

export function store(key, value) {
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
  } catch {
    // It then lasts until the next reload.
  }
}
