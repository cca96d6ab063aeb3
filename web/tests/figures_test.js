import { deepStrictEqual as equal } from "node:assert";
import { core, measured, runOf } from "./page.js";

Deno.test("only a cell that passed has a figure", () => {
  const { cells } = runOf({
    "a/a/bulkgoodput": measured(2),
    "a/b/bulkgoodput": { ...measured(5), outcome: "failed" },
    "a/c/bulkgoodput": {},
  });
  equal(cells.map(core.medianFigure), [2, null, null]);
});

Deno.test("a speed-up is against the same pair on sockets, with the same settings and profile", () => {
  const { cells } = runOf({
    "a/b/bulkgoodput": measured(100),
    "a-dpdk/b-xdp/bulkgoodput": measured(250),
    "a-dpdk/b/bulkgoodput/gso=off": measured(250),
    "a/b-dpdk/bulkgoodput": { ...measured(250), hardware: { profile: "other", server: {}, client: {} } },
    "b-dpdk/a/bulkgoodput": measured(250),
  });
  equal(cells.map(core.speedUpOf), [null, 2.5, null, null, null]);
});

Deno.test("a figure from the simulator is a share of its link", () => {
  const { cells } = runOf({ "a/a/goodput": measured(9), "a-dpdk/a/goodput": measured(9.5) });
  equal(cells.map(core.comparisonOf), ["90% of link", "95% of link"]);
});

Deno.test("figures from different links or machines are never in one group", () => {
  const { cells } = runOf({
    "a/a/bulkgoodput": measured(1),
    "a/b/bulkgoodput": { ...measured(1), link: "memif" },
    "a/c/bulkgoodput": { ...measured(1), host: { cpu: "other", cores: 4 } },
    "a/d/bulkgoodput": { outcome: "skipped" },
  });
  equal(core.comparableGroups(cells).map((group) => group.map(({ client }) => client.name)), [["a", "d"], ["b"], ["c"]]);
});

Deno.test("a cost of zero counts, and one that was not measured does not", () => {
  const samples = [0, 0, 6, null].map((retransmissions) => ({ goodput_mbps: 1, costs: { server: { retransmissions } } }));
  const [cell] = runOf({ "a/a/bulkgoodput": { samples, figures: { server_retransmissions: { median: 0 } } } }).cells;
  equal(core.costsOf(cell, "server", "retransmissions"), [0, 0, 6]);
  equal(["server", "client"].map((role) => core.medianCost(cell, role, "retransmissions")), [0, null]);
});

Deno.test("the limit is that of most samples", () => {
  const samples = ["client", "", "server", "server"].map((limit) => ({ goodput_mbps: 1, limit }));
  equal(core.limitOf(runOf({ "a/a/bulkgoodput": { samples } }).cells[0]), { side: "server", count: 2 });
});

Deno.test("a simulated link is named with its delay and what it does to packets", () => {
  const options = "--delay=15ms --bandwidth=10Mbps --queue=25";
  equal([`simple-p2p ${options}`, `drop-rate ${options} --rate_to_server=2 --rate_to_client=2`].map((link) => core.describeLink(link)),
    ["simulated, 10 Mbit/s, 15 ms each way", "simulated, 10 Mbit/s, 15 ms each way, 2% lost"]);
});
