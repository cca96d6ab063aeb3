// Where each side's CPU time went: five categories as stacked bars, and the flame graphs.
"use strict";

// The hues are the flame graphs'. Patterns tell the categories apart where colours cannot.
const CATEGORIES = new Map([
  ["packet_io", { label: "Packet I/O", colour: 0, pattern: "" }],
  ["crypto", { label: "Crypto", colour: 1, pattern: "/" }],
  ["connection_management", { label: "Connection management", colour: 2, pattern: "" }],
  ["io", { label: "I/O", colour: 6, pattern: "\\" }],
  ["general", { label: "General", colour: 4, pattern: "." }],
]);

/**
 * A row for each role of the cell that was profiled.
 * @param {Cell} cell
 */
function profiledRoles(cell) {
  return ROLES.filter((role) => cell.cpuProfiles?.[role]).map((role) => {
    const profile = cell.cpuProfiles[role];
    return { label: role, cell, profile, shares: new Map(Object.entries(profile.categories)) };
  });
}

const flameGraphUrl = ({ cell, profile }) => `runs/${cell.run.key}/${profile.flame_graph.file}`;

/** @param {Cell[]} cells @param {URLSearchParams} state */
function cpuProfileCharts(cells, state) {
  return { panels: [comparableGroups(cells).map(categoryPanel), flamePanel(cells, state)] };
}

/** @param {Cell[]} cells */
function categoryPanel(cells) {
  const differing = differingKeys(cells);
  const groups = cells.map((cell) => ({ label: variantLabel(cell, differing), rows: profiledRoles(cell) }));
  const rows = groups.flatMap((group) => group.rows);
  const columns = [
    ...viaCell(IDENTITY_COLUMNS),
    { name: "role", label: "Role", value: (row) => row.label },
    ...[...CATEGORIES].map(([name, { label }]) => numberColumn(name, label, (row) => row.shares.get(name), formatShare)),
    numberColumn("idle_share", "Idle polling", (row) => row.profile.idle_share ?? 0, formatShare),
    numberColumn("stack_samples", "Samples", (row) => row.profile.samples, formatCount),
    { name: "event", value: (row) => row.profile.event },
    ...viaCell([MARKS_COLUMN, ...CONDITION_COLUMNS]),
  ];
  const heading = chartHeading("cpu-profile", "CPU time by category", cells);
  heading.conditions.push(["Sampled on", distinct(rows.map((row) => row.profile.event)).join(", ")]);
  const figureOf = (theme, width) => categoryFigure(groups.slice(0, MAX_CHART_GROUPS), theme, width);
  return chartPanel({ ...heading, figureOf, columns, rows, marks: cells.flatMap(marksOf) },
    footnote("Shares of each side's working time. Idle polling is left out; the table says how much there was."),
    tooManyNote(groups.length));
}

/** @param {Theme} theme @param {number} width */
function categoryFigure(groups, theme, width) {
  const { rows, layout } = rowLayout(groups, theme, width, [...CATEGORIES.values()].map(({ label }) => label));
  const data = [...CATEGORIES].map(([name, { label, colour, pattern }]) => {
    const shares = rows.map((row) => row.shares.get(name) ?? 0);
    return {
      type: "bar",
      orientation: "h",
      name: label,
      x: shares,
      y: rows.map((row) => row.y),
      width: 0.8,
      text: shares.map((share) => (share * width > 42 ? formatShare(share) : "")),
      textposition: "inside",
      insidetextanchor: "middle",
      textangle: 0,
      textfont: { color: theme.surface, weight: 600, size: 11 },
      marker: {
        color: seriesColour(theme, colour),
        line: { color: theme.surface, width: 1.5 },
        pattern: { shape: pattern, fillmode: "overlay", fgcolor: theme.surface, fgopacity: 0.25, size: 7, solidity: 0.2 },
      },
      customdata: rows.map((row) => addressOf(row.cell)),
      hovertext: shares.map((share) => `${label}: ${formatShare(share)}`),
      hoverinfo: "text",
    };
  });
  const xaxis = { title: axisTitle("Share of working time", theme), range: [0, 1], tickformat: ".0%" };
  return { data, layout: { ...layout, xaxis, barmode: "stack", margin: { ...layout.margin, r: 20 } } };
}

/** @param {Cell[]} cells @param {URLSearchParams} state */
function flamePanel(cells, state) {
  const differing = differingKeys(cells);
  const hasSeveralRuns = cells.some((cell) => cell.run !== cells[0].run);
  const rows = cells.flatMap(profiledRoles).filter((row) => row.profile.flame_graph);
  if (rows.length === 0) return null;
  const offered = new Map(rows.map((row) => [`${row.label}/${addressOf(row.cell)}`, row]));
  const chosen = chosenKey(offered, state, "flames");
  const nameOf = ({ label, cell }) =>
    joinKnown([`${label} of ${variantLabel(cell, differing)}`, hasSeveralRuns && cell.run.name]);
  const row = offered.get(chosen);
  const { problem } = row.profile.flame_graph;
  // An image runs no script and fetches nothing, whatever its file holds.
  const picture = () => el("div", { class: "scroller" },
    el("img", { src: flameGraphUrl(row), alt: `Flame graph: ${nameOf(row)}` }));
  const actions = !problem && el("div", { class: "exports" },
    el("a", { class: "action", href: flameGraphUrl(row) }, "Open SVG, with each frame's name"));
  return panel("flames", ["Flame graph"], actions,
    conditionList(conditionsOf([row.cell])),
    toolbar(choice("flames", "Endpoint", [...offered].map(([value, other]) => [value, nameOf(other)]), chosen)),
    problem ? notice("Not copied", problem, true) : picture());
}
