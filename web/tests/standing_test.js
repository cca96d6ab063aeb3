import { deepStrictEqual as equal } from "node:assert";
import { core, measured, runOf } from "./page.js";

const outcomes = (...runs) => core.standingCells(runs).map(({ id, outcome }) => `${id} ${outcome}`);

Deno.test("each cell has its latest result, and neither skipping nor beginning again mends it", () => {
  const failed = { outcome: "failed" };
  const old = runOf({ "a/a/t": failed, "a/b/t": failed, "b/a/t": failed, "b/b/t": {} });
  const now = runOf({ "a/a/t": {}, "a/b/t": { outcome: "skipped" }, "b/a/t": { outcome: "unfinished" } }, { profile: "other" });
  equal(outcomes(old, now), ["a/a/t passed", "a/b/t failed", "b/a/t failed", "b/b/t passed"]);
});

Deno.test("a figure is superseded only under the same profile and settings", () => {
  const runs = [
    runOf({ "a/a/bulkgoodput": measured(1), "a/a/bulkgoodput/gso=off": measured(2) }),
    runOf({ "a/a/bulkgoodput": measured(3) }, { profile: "other" }),
    runOf({ "a/a/bulkgoodput": measured(4) }),
  ];
  equal(core.standingCells(runs).map(core.medianFigure), [4, 2, 3]);
});

Deno.test("a speed-up reaches across runs, but not across images", () => {
  const run = (name, median, image_id) => runOf({ [`${name}/${name}/bulkgoodput`]: measured(median) }, { stacks: [{ name, image_id }] });
  const speedUp = (image) => core.speedUpOf(core.standingCells([run("a", 100, "one"), run("a-dpdk", 300, image)])[1]);
  equal(["one", "two"].map(speedUp), [3, null]);
});
