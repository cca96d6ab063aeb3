import { deepStrictEqual as equal } from "node:assert";
import { core } from "./page.js";

Deno.test("a change replaces, repeats or removes its key, and leaves the others", () => {
  const state = new URLSearchParams("view=runs&run=a&cell=x");
  equal(core.fragmentWith({ run: ["b", "c"], cell: null, stack: "a&b #" }, state), "#view=runs&run=b&run=c&stack=a%26b+%23");
});
