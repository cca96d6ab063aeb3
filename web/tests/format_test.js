import { deepStrictEqual as equal } from "node:assert";
import { core } from "./page.js";

Deno.test("a figure has three digits, or is whole", () => {
  equal([0, 0.01234, 9.5, 99.96, 8812.4].map(core.formatFigure), ["0", "0.0123", "9.50", "100", "8,812"]);
});

Deno.test("sizes are binary", () => {
  equal([0, 1023, 1536, 2 ** 30].map(core.formatBytes), ["0 B", "1023 B", "1.5 KiB", "1 GiB"]);
});

Deno.test("times are in UTC, and an unknown or impossible one is blank", () => {
  equal([0, null, 1e18].map(core.formatTime), ["1970-01-01 00:00 UTC", "", ""]);
});

Deno.test("a spread says what it is made of", () => {
  const spreads = [{ min: 1, max: 2, count: 2 }, { min: 1, max: 1, count: 1 }, { count: 1, deviation: 0 }];
  equal(spreads.map(core.formatSpread), ["1.00–2.00", "1 sample", "± 0"]);
});

Deno.test("wrapping breaks at spaces, and within a word that is too long", () => {
  equal(core.wrapped("ab cd abcdefg", 5), ["ab cd", "abcde", "fg"]);
});
