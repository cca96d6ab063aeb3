// Tables of rows, and the columns that describe a cell wherever it is listed or exported.
"use strict";

/**
 * A column has `value(row)`. With a `label` it is shown, through `show(value, row)` if it has one.
 * With a `name` it is exported. A column that no row has a value for is not shown.
 * @param {Column[]} columns @param {string} className
 */
function dataTable(columns, rows, className = "") {
  const isKnown = (value) => !isAbsent(value) && value !== "" && value.length !== 0;
  const shown = columns.filter(({ label, value }) => label && rows.some((row) => isKnown(value(row))));
  /** @type {(row: any) => (column: Column) => Element} */
  const entry = (row) => ({ label, value, show = String, isNumber }) => {
    const known = value(row);
    return el("td", { class: isNumber && "number", "data-label": label }, isKnown(known) && show(known, row));
  };
  /** @param {Column} column */
  const heading = ({ label, isNumber }) => el("th", { scope: "col", class: isNumber && "number" }, label);
  return el("div", { class: "scroller" },
    el("table", { class: `plain ${className}` },
      el("thead", {}, el("tr", {}, shown.map(heading))),
      el("tbody", {}, rows.map((row) => el("tr", {}, shown.map(entry(row)))))));
}

/**
 * Draws no more rows than a reader can use; an export has them all.
 * @param {Column[]} columns @param {number} limit @param {string} className
 */
function longTable(columns, rows, limit, className = "") {
  const note = `The first ${formatCount(limit)} of ${formatCount(rows.length)}. CSV and JSON hold them all.`;
  return [dataTable(columns, rows.slice(0, limit), className), rows.length > limit && footnote(note)];
}

/** @type {(name: string, label: Column["label"], value: Column["value"], show?: Column["show"]) => Column} */
function numberColumn(name, label, value, show = formatFigure) {
  return { name, label, value, show, isNumber: true };
}

/**
 * Turns columns for cells into columns for rows that each have a cell.
 * @param {Column[]} columns
 */
function viaCell(columns) {
  return columns.map((column) => ({
    ...column,
    value: (row) => column.value(row.cell),
    show: column.show && ((value, row) => column.show(value, row.cell)),
  }));
}

/** @param {Column[]} columns */
const forExportOnly = (columns) => columns.map((column) => ({ ...column, label: null }));

const IDENTITY_COLUMNS = [
  { label: "Server → client", value: pairOf, show: (pair, cell) => cellLink(addressOf(cell), pair) },
  { name: "server", value: (cell) => cell.server.name },
  { name: "client", value: (cell) => cell.client.name },
  { name: "test", value: (cell) => cell.test.name },
  { name: "settings", label: "Settings", value: (cell) => formatSettings(cell.settings) },
];

const CONDITION_COLUMNS = [
  { name: "profile", value: (cell) => cell.profile },
  { name: "link", value: (cell) => cell.link || linkOf(cell) },
  { name: "hardware", value: hardwareOf },
  { name: "run", value: (cell) => cell.run.name },
  { name: "started", value: (cell) => formatTime(cell.run.start_time) },
];

const OUTCOME_COLUMNS = [
  { name: "outcome", value: (cell) => cell.outcome },
  { name: "reason", value: (cell) => cell.reason },
  { name: "known_failure", value: (cell) => cell.knownFailure },
  { name: "flaky", value: (cell) => cell.flaky },
  { name: "warnings", value: (cell) => cell.warnings },
];

const MARKS_COLUMN = { name: "marks", label: "Marks", value: marksOf, show: markTags };

const HEADLINE_COLUMNS = [
  { name: "metric", value: (cell) => (hasFigure(cell) ? headlineOf(cell).name : null) },
  { name: "median", value: medianFigure },
];
