// Profile against profile: the one chart in which figures from different links meet.
"use strict";

/** @param {Cell} cell */
const pairAndTest = (cell) => [cell.server.name, cell.client.name, cell.test.name];

/** @param {Cell[]} cells */
function cellsOnSeveralProfiles(cells) {
  const direct = [...latestByPlace(cells).values()].filter((cell) => hasFigure(cell) && !isSimulated(cell));
  return groupsOf(direct, pairAndTest).filter((group) => distinct(group.map(whereMeasured)).length > 1).flat();
}

/** @param {Cell[]} cells @param {URLSearchParams} state */
function profileCharts(cells, state) {
  const { metric, menu } = chooseMetric(cells, state);
  const byTest = groupBy(cells, (cell) => cell.test.name);
  return { controls: menu, panels: [...byTest.values()].map((own) => profilePanel(own, metricFor(own, metric))) };
}

/** @param {Cell[]} cells @param {Metric} metric */
function profilePanel(cells, metric) {
  const places = [...groupBy(cells, whereMeasured).values()].map(([cell]) => cell);
  // One profile may have been used on two machines.
  const nameOf = (cell) => {
    const namesakes = places.filter(({ profile }) => profile === cell.profile).map(whereMeasured);
    return joinKnown([cell.profile || "unnamed", namesakes.length > 1 && namesakes.indexOf(whereMeasured(cell)) + 1], " #");
  };
  const rowsOf = (own, differing) => own.map((cell) => ({ cell, label: joinKnown([nameOf(cell), settingsAmong(cell, differing)], " ") }));
  const groups = groupsOf(cells, pairAndTest).flatMap((own) => {
    // Like is set against like where there is any. Otherwise each row says how it differs.
    const alike = groupsOf(own, (cell) => cell.settings.filter(([key]) => key !== "repetitions"));
    const matched = alike.filter((group) => distinct(group.map(whereMeasured)).length > 1);
    if (matched.length === 0) return [{ label: pairOf(own[0]), rows: rowsOf(own, differingKeys(own)) }];
    const differing = differingKeys(matched.map(([cell]) => cell));
    return matched.map((group) => ({ label: joinKnown([pairOf(group[0]), settingsAmong(group[0], differing)]), rows: rowsOf(group, []) }));
  });
  const describe = (cell) => joinKnown([linkOf(cell), hardwareOf(cell), `run ${formatRun(cell.run)}`]);
  const heading = {
    ...chartHeading("profiles", "", groups.flatMap((group) => group.rows.map((row) => row.cell))),
    title: `${metric.label} by profile`,
    conditions: [["Test", cells[0].test.name], ...places.map((cell) => [nameOf(cell), describe(cell)])],
  };
  return boxPanel(heading, groups, metric);
}
