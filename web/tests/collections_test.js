import { deepStrictEqual as equal } from "node:assert";
import { core } from "./page.js";

Deno.test("quantiles interpolate as numpy's do, and sort by value", () => {
  equal([0, 0.25, 0.5, 1].map((share) => core.quantile([100, 9, 20, 10], share)), [9, 9.75, 15, 100]);
  equal(core.medianOf([]), null);
});

Deno.test("a name that objects inherit is a group like any other", () => {
  equal([...core.groupBy(["__proto__", "a", "__proto__"], String)], [["__proto__", ["__proto__", "__proto__"]], ["a", ["a"]]]);
});

Deno.test("keys that are lists do not run together", () => {
  equal(core.groupsOf([["a,b", "c"], ["a", "b,c"], ["a,b", "c"]], (keys) => keys).map(({ length }) => length), [2, 1]);
});
