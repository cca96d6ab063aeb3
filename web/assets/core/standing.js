// Each cell's latest result across the runs on show. No DOM here.
"use strict";

/** @type {{runs: Run[], cells: Cell[], byPlace: Map<string, Cell> | null}} */
let standing = { runs: [], cells: [], byPlace: null };

/**
 * A later cell with the same place supersedes this one. Our simulated link is the same under every profile.
 * @param {Cell} cell
 */
function placeOf(cell, server = cell.server.label, client = cell.client.label) {
  const isOwnLink = cell.server.source || (cell.test.is_measurement && cell.capacity === null);
  return `${server}\n${client}\n${cell.slot}\n${isOwnLink ? `${cell.server.source} ${cell.profile}` : ""}`;
}

/** @param {Cell} cell */
const wasTried = ({ outcome }) => outcome !== "skipped" && outcome !== "unfinished";

/**
 * Skipping a cell does not mend it, and neither does beginning it again.
 * @param {Cell[]} cells The oldest first.
 */
function latestByPlace(cells) {
  /** @type {Map<string, Cell>} */
  const latest = new Map();
  for (const cell of cells) {
    const place = placeOf(cell);
    if (wasTried(cell) || !latest.has(place) || !wasTried(latest.get(place))) latest.set(place, cell);
  }
  return latest;
}

/** @param {Stack} stack */
const imageOf = ({ image_id, version }) => `${image_id} ${version}`;

/**
 * Tells each run's stacks whether a later run has another image of theirs.
 * @param {Run[]} runs The oldest first.
 */
function markEarlierImages(runs) {
  const stacks = runs.flatMap((run) => [...run.stacks.values()]);
  const newest = new Map(stacks.map((stack) => [stack.label, imageOf(stack)]));
  for (const stack of stacks) stack.isEarlier = imageOf(stack) !== newest.get(stack.label);
}

/** @param {Run[]} runs The oldest first. */
function standingCells(runs) {
  if (runs.length === standing.runs.length && runs.every((run, place) => run === standing.runs[place])) return standing.cells;
  const byPlace = runs.length > 1 ? latestByPlace(cellsOf(runs)) : null;
  standing = { runs, cells: byPlace ? [...byPlace.values()] : cellsOf(runs), byPlace };
  return standing.cells;
}

/**
 * The latest result of another pair in the same test, under the same conditions.
 * @param {Cell} cell @param {string} server @param {string} client
 */
function standingTwin(cell, server, client) {
  return standing.byPlace?.get(placeOf(cell, server, client));
}

/** @param {Cell} cell */
const hasEarlierImage = (cell) => cell.server.isEarlier || cell.client.isEarlier;

/**
 * One object for each label, from the latest run that has it, in the order in which they first appear.
 * @param {Stack[]} stacks
 */
const byLabel = (stacks) => [...new Map(stacks.map((stack) => [stack.label, stack])).values()];
