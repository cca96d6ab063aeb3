import { deepStrictEqual as equal } from "node:assert";
import { core, runOf } from "./page.js";

const rateOf = (...outcomes) => core.passRateOf(core.countOutcomes(outcomes.map((outcome) => ({ outcome }))));

Deno.test("the pass rate leaves out only what is unsupported or skipped", () => {
  equal(rateOf("passed", "error", "unfinished", "failed", "unsupported", "skipped").percent, 25);
  equal(rateOf("error", "unsupported").percent, null);
});

Deno.test("only a whole run in which all passed has 100%", () => {
  equal(rateOf("failed", ...Array(999).fill("passed")).percent, 99);
  equal(core.passRateOf(core.countOutcomes([{ outcome: "passed" }]), false).percent, null);
});

Deno.test("a run is complete once every planned cell has finished", () => {
  const runs = [runOf({ "a/b/t": {} }), runOf({ "a/b/t": {} }, { planned_cells: 2 }), runOf({ "a/b/t": { outcome: "unfinished" } })];
  equal(runs.map(core.isComplete), [true, false, false]);
});

Deno.test("what a run records of a stack's datapath counts for more than its name", () => {
  const { stacks } = runOf({}, { stacks: [{ name: "a-dpdk" }, { name: "b-xdp", datapath: "udp" }] });
  equal([...stacks.values()].map(({ datapath, kernelName }) => [datapath, kernelName]), [["dpdk", "a"], ["udp", "b-xdp"]]);
});

Deno.test("a stack that meets itself has that cell once", () => {
  const byStack = core.cellsByStack(runOf({ "a/a/t": {}, "a/b/t": {} }).cells);
  equal([...byStack].map(([name, { length }]) => [name, length]), [["a", 2], ["b", 1]]);
});

Deno.test("a setting is swept only if one pair ran with several of its values", () => {
  const { cells } = runOf({
    "a/a/t/1": { settings: { gso: "on", http: "3" } },
    "a/a/t/2": { settings: { gso: "off", http: "3" } },
    "b/b/t": { settings: { gso: "on" } },
  });
  equal([core.sweptKeys(cells), core.differingKeys(cells)], [["gso"], ["gso", "http"]]);
});
