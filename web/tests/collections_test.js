import { deepStrictEqual as equal } from "node:assert";
import { core } from "./page.js";

Deno.test("a median sorts by value", () => {
  equal([[100, 9, 20, 10], [100, 9, 20]].map(core.medianOf), [15, 20]);
  equal(core.medianOf([]), null);
});

Deno.test("a name that objects inherit is a group like any other", () => {
  equal([...core.groupBy(["__proto__", "a", "__proto__"], String)], [["__proto__", ["__proto__", "__proto__"]], ["a", ["a"]]]);
});

Deno.test("keys that are lists do not run together", () => {
  equal(core.groupsOf([["a,b", "c"], ["a", "b,c"], ["a,b", "c"]], (keys) => keys).map(({ length }) => length), [2, 1]);
});
