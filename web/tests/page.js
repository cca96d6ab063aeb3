// Runs the scripts of core/ as the page does: in its order, and in one scope.
import { readFileSync } from "node:fs";
import { runInThisContext } from "node:vm";

const read = (path) => readFileSync(new URL(`../${path}`, import.meta.url), "utf8");
for (const [, path] of read("index.html").matchAll(/src="(assets\/core\/[^"]+)"/g)) {
  runInThisContext(read(path), { filename: path });
}

/** Their names, as its properties. */
export const core = new Proxy({}, { get: (_, name) => runInThisContext(name) });

/** A run as the views get it. Each cell is "server/client/test", with any further fields. */
export function runOf(cells, header = {}) {
  const rows = Object.entries(cells).map(([id, fields]) => {
    const [server, client, test] = id.split("/");
    const slot = id.slice(`${server}/${client}/`.length);
    return { id, server, client, test, slot, outcome: "passed", ...fields };
  });
  const names = (...keys) => [...new Set(rows.flatMap((row) => keys.map((key) => row[key])))];
  const outline = {
    profile: "local",
    host: { cpu: "", cores: null },
    start_time: null,
    planned_cells: null,
    stacks: names("server", "client").map((name) => ({ name })),
    tests: names("test").map((name) => ({ name, is_measurement: name.endsWith("goodput"), simulated_mbps: name === "goodput" ? 10 : null })),
    cells: rows,
    ...header,
  };
  return core.prepareRun({ key: "key", name: "run", revision: "" }, outline);
}

export const measured = (median) => ({ link: "veth", figures: { goodput_mbps: { median } } });
