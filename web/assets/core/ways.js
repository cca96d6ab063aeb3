// A figure by stack and datapath: which cells share a chart. reports/datapaths.py chooses alike for plots.
"use strict";

const VETH_NOTE = "On a veth, bypass is slower than sockets with GSO: the kernel still copies each AF_XDP or DPDK packet " +
  "singly, while a GSO batch crosses whole. That says nothing about a network card.";

/**
 * The fullest chart comes first, and one with one way is none.
 * @param {Cell[]} cells
 */
function datapathCharts(cells) {
  const members = cells.filter((cell) => cell.way && hasFigure(cell)).sort((a, b) => a.run.start_time - b.run.start_time);
  return groupsOf(members, ({ test, way }) => [test.name, way.settings, way.machine]).map(waysAmong)
    .filter(({ ways }) => ways.length > 1)
    .sort((a, b) => b.bars.length - a.bars.length);
}

/** @param {Cell[]} cells */
function waysAmong(cells) {
  /** @param {Cell} cell */
  const nameOf = ({ way, link, profile }) => {
    const isShared = cells.some((other) => other.link === link && other.profile !== profile);
    return joinKnown([way.label, isShared || !link ? profile : link], " on ");
  };
  const latest = groupsOf(cells, (cell) => [cell.way.stack, nameOf(cell)]).map((own) => own.at(-1));
  const isOnMemif = ({ link }) => Number(link === "memif");
  const bars = latest.map((cell) => ({ cell, label: nameOf(cell) }))
    .sort((a, b) => a.cell.way.rank - b.cell.way.rank || isOnMemif(a.cell) - isOnMemif(b.cell) || compareText(a.label, b.label));
  const byWay = [...groupBy(bars, (bar) => bar.label).values()];
  const onSockets = byWay.filter(([{ cell }]) => cell.server.datapath === "udp");
  const [{ label: baseline }] = largest(onSockets.length > 0 ? onSockets : byWay, (own) => own.length);
  return { bars, ways: byWay.map(([{ label }]) => label), baseline };
}

/**
 * Each bar with its ratio to the baseline, if its stack has that with the same image.
 * @param {{cell: Cell, label: string}[]} bars @param {string} baseline
 */
function barsAgainst(bars, baseline) {
  const stacks = [...groupBy(bars, (bar) => bar.cell.way.stack)].sort(([a], [b]) => compareText(a, b));
  return stacks.map(([label, own]) => {
    const base = own.find((bar) => bar.label === baseline)?.cell;
    const isComparable = (cell) => base && base !== cell && hasSameImages(base, cell) && medianFigure(base) > 0;
    return { label, rows: own.map((bar) => ({ ...bar, ratio: isComparable(bar.cell) ? medianFigure(bar.cell) / medianFigure(base) : null })) };
  });
}

/** @param {Cell[]} cells */
function isBypassBehindOnVeth(cells) {
  const onVeth = cells.filter((cell) => cell.way && cell.link === "veth" && hasFigure(cell) && headlineOf(cell).higher_is_better);
  const isBehind = (cell) => (other) =>
    other.way.stack === cell.way.stack && other.way.label.includes("GSO") && meritOf(other) > meritOf(cell);
  return onVeth.some((cell) => cell.server.datapath !== "udp" && onVeth.some(isBehind(cell)));
}
