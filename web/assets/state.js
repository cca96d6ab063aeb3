// All that the reader chooses lives in the URL's fragment, so reload, back and sharing work.
"use strict";

function readState() {
  return new URLSearchParams(location.hash.slice(1));
}

/** Each change is a value, a list of values, or null to remove the key. */
function changeState(changes) {
  const state = readState();
  for (const [key, values] of Object.entries(changes)) {
    state.delete(key);
    for (const value of [values ?? []].flat()) state.append(key, value);
  }
  history.pushState(null, "", `#${state}`);
  dispatchEvent(new Event("statechange"));
}
