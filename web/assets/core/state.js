// All that the reader chooses lives in the URL's fragment, so reload, back and sharing work.
"use strict";

function readState() {
  return new URLSearchParams(location.hash.slice(1));
}

/**
 * Each change is a value, a list of values, or null to remove the key.
 * @param {Record<string, any>} changes @param {URLSearchParams} state
 */
function fragmentWith(changes, state = readState()) {
  for (const [key, values] of Object.entries(changes)) {
    state.delete(key);
    for (const value of [values ?? []].flat()) state.append(key, value);
  }
  return `#${state}`;
}

/**
 * A view starts without the choices made in another, but with the same runs.
 * @param {string} view @param {Record<string, any>} choices
 */
function fragmentOfView(view, choices = {}) {
  return fragmentWith({ view, run: readState().getAll("run"), ...choices }, new URLSearchParams());
}

/** @param {Record<string, any>} changes */
function changeState(changes) {
  history.pushState(null, "", fragmentWith(changes));
  dispatchEvent(new Event("statechange"));
}
