// The failures and errors, with a row for each cause.
"use strict";

const MAX_OPEN_CAUSES = 12;
const MAX_OPEN_CELLS = 3;

/**
 * The largest group first.
 * @param {Cell[]} faults
 */
function causesOf(faults) {
  const keyOf = (cell) => `${cell.outcome}\n${cell.knownFailure}\n${culpritOf(cell)?.label}\n${cell.cause?.likeness}`;
  return [...groupBy(faults, keyOf).values()].sort((a, b) => b.length - a.length);
}

/** @param {Cell[]} faults */
function faultsPanel(faults) {
  if (faults.length === 0) return null;
  const causes = causesOf(faults);
  const rest = causes.slice(MAX_OPEN_CAUSES);
  const atFault = { name: "at_fault", value: (cell) => cell.cause?.side };
  return panel("faults", ["Why did it fail?", el("span", { class: "muted" }, `${plural(faults.length, "result")}, ${plural(causes.length, "cause")}`)],
    exportButtons("faults", [...IDENTITY_COLUMNS, ...OUTCOME_COLUMNS, ...CONDITION_COLUMNS, atFault], faults),
    dataTable(CAUSE_COLUMNS, causes.slice(0, MAX_OPEN_CAUSES), "stacking"),
    rest.length > 0 && folded(plural(rest.length, "further cause"), () => dataTable(CAUSE_COLUMNS, rest, "stacking")));
}

/** @param {Cell[]} cells */
function cellsOfCause(cells) {
  const links = (some) => el("div", { class: "pair-list" }, some.map((cell) => cellLink(addressOf(cell), `${cell.test.name}: ${pairOf(cell)}`)));
  const rest = cells.slice(MAX_OPEN_CELLS);
  return [links(cells.slice(0, MAX_OPEN_CELLS)), rest.length > 0 && folded(`and ${rest.length} more`, () => links(rest))];
}

/** @param {Cell} cell */
function culpritText(cell) {
  if (cell.outcome === "error") return "quicrig or the host";
  return culpritOf(cell) ? [el("b", {}, culpritOf(cell).label), ` as ${cell.cause.side}`] : "not known";
}

/** @type {Column[]} */
const CAUSE_COLUMNS = [
  { label: "Outcome", value: (cells) => cells, show: (cells) => outcomeBadge(cells[0].outcome, `${cells.length} ${cells[0].outcome}`) },
  { label: "At fault", value: ([cell]) => cell, show: culpritText },
  {
    label: "Cause",
    value: ([cell]) => cell,
    show: ({ cause, knownFailure }) => [el("span", { class: "clamped" }, cause?.summary || "none recorded"), knownFailure && tag("known failure", knownFailure)],
  },
  { label: "Where", value: (cells) => cells, show: cellsOfCause },
];
