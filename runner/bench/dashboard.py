"""How the dashboard copes with a large matrix and a long history. The results are made up."""

import itertools
import json
import random
import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from playwright.sync_api import Browser, sync_playwright

from bench.harness import Target
from quicrig.reports.site import write_site
from quicrig.results.model import (
    FORMAT,
    RUN_FILE,
    CellResult,
    Outcome,
    Run,
    Sample,
    StackInfo,
    TestInfo,
)

STACKS = [f"stack{number}{suffix}" for suffix in ("", "-xdp", "-dpdk") for number in range(10)]
# Their matrix just fills the screen.
FEW_STACKS = STACKS[3::5]
TESTS = {f"test{number}": TestInfo(abbreviation=f"T{number}") for number in range(24)} | {
    "bulkgoodput": TestInfo(abbreviation="BG", is_measurement=True)
}
RUNS = 100
ROUNDS = 9
# A filter takes two to four frames, so its median needs more.
FILTER_ROUNDS = 25
FILTERS = {"stack": STACKS[3], "datapath": "dpdk", "test": "test7", "outcome": "failed"}

# Both give the milliseconds until the frame that shows the result has been drawn.
_DRAWN = """async (began) => {
  const frame = () => new Promise((resume) => requestAnimationFrame(() => setTimeout(resume)));
  while (document.querySelector("main").ariaBusy !== "false") await new Promise(setTimeout);
  await frame();
  return performance.now() - began;
}"""
_CHOOSE = f"""([key, value]) => {{
  const [menu, began] = [document.getElementById(`choice-${{key}}`), performance.now()];
  menu.value = value;
  menu.dispatchEvent(new Event("change"));
  return ({_DRAWN})(began);
}}"""


def dashboard() -> Iterator[Target]:
    with tempfile.TemporaryDirectory() as folder:
        yield from _targets(*_write_sites(Path(folder)))


def _write_sites(folder: Path) -> tuple[Path, Path, Path]:
    """One small run, one large run, and many large ones."""
    runs = [_write_run(folder / f"night{night}", night, STACKS) for night in range(RUNS)]
    write_site([_write_run(folder / "few", 0, FEW_STACKS)], folder / "small")
    write_site(runs[-1:], folder / "short")
    write_site(runs, folder / "long")
    return folder / "small", folder / "short", folder / "long"


def _write_run(folder: Path, night: int, names: list[str]) -> Path:
    folder.mkdir()
    lean = _made_up(night, names).model_dump(exclude_defaults=True)
    (folder / RUN_FILE).write_text(json.dumps({"format": FORMAT, **lean}))
    return folder


def _made_up(night: int, names: list[str]) -> Run:
    """The same cells fail every night, and a few more by chance."""
    lasting, chance = random.Random(0), random.Random(night + 1)
    cells = []
    for server, client, test in itertools.product(names, names, TESTS):
        [outcome] = lasting.choices(list(Outcome), [85, 8, 1, 6, 0])
        outcome = Outcome.FAILED if chance.random() < 0.002 else outcome
        rate = lasting.uniform(1000, 9000)
        count = 5 if TESTS[test].is_measurement and outcome == Outcome.PASSED else 0
        cell = CellResult(
            server=server,
            client=client,
            test=test,
            outcome=outcome,
            reason="" if outcome == Outcome.PASSED else "the client exited with status 1",
            samples=tuple(Sample(goodput_mbps=chance.gauss(rate, rate / 50)) for _ in range(count)),
        )
        cells.append(cell)
    stacks = {
        name: StackInfo(tier="tuned", datapath=name.partition("-")[2] or "udp") for name in names
    }
    return Run(start_time=86_400 * (20_000 + night), stacks=stacks, tests=TESTS, cells=tuple(cells))


def _targets(small: Path, short: Path, long: Path) -> Iterator[Target]:
    executable = shutil.which("chromium") or sys.exit("this part needs `chromium` on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)
        loads = [_first_view(browser, site) for _ in range(ROUNDS) for site in (short, long)]
        small_ms, filters_ms = _filters_ms(browser, small, long)
    one_ms, many_ms = (statistics.median(ms for ms, _ in loads[start::2]) for start in (0, 1))
    one_kib, many_kib = (size / 1024 for _, size in loads[:2])
    subject = f"the dashboard's first view, {RUNS} runs against 1"
    figures = f"{many_kib:,.0f} against {one_kib:,.0f} KiB"
    yield Target(f"{subject}, bytes loaded", many_kib / one_kib, figures, at_most=1.05)
    figures = f"{many_ms:.0f} against {one_ms:.0f} ms"
    yield Target(f"{subject}, time", many_ms / one_ms, figures, at_most=1.2)
    slowest = max(filters_ms, key=filters_ms.__getitem__)
    yield Target(
        f"the slowest filter ({slowest}) against the first view",
        filters_ms[slowest] / one_ms,
        f"{filters_ms[slowest]:.0f} against {one_ms:.0f} ms",
        at_most=0.25,
    )
    large_ms, screenful_ms = filters_ms[slowest], max(small_ms.values())
    yield Target(
        f"the slowest filter, {len(STACKS)} stacks against {len(FEW_STACKS)}",
        large_ms / screenful_ms,
        f"{large_ms:.0f} against {screenful_ms:.0f} ms",
        at_most=1.5,
    )


def _first_view(browser: Browser, site: Path) -> tuple[float, int]:
    """The milliseconds that it takes, and the bytes that it loads."""
    paths = []
    with browser.new_page() as page:
        page.on("request", lambda request: paths.append(unquote(urlsplit(request.url).path)))
        page.goto((site / "index.html").as_uri())
        elapsed_ms = page.evaluate(_DRAWN, 0)
        if page.locator(".card").count() != len(STACKS):
            sys.exit("the first view does not show every stack")
    return elapsed_ms, sum(Path(path).stat().st_size for path in paths)


def _filters_ms(browser: Browser, *sites: Path) -> list[dict[str, float]]:
    """Setting each filter of the interop matrix, and clearing it, which draws every cell again.

    The sites take turns, so that a change in the machine's speed hits them alike.
    """
    pages = [browser.new_page() for _ in sites]
    times: list[dict[str, list[float]]] = [{} for _ in sites]
    for page, site in zip(pages, sites, strict=True):
        page.goto(f"{(site / 'index.html').as_uri()}#view=interop")
        page.evaluate(_DRAWN, 0)
    for _, (key, value) in itertools.product(range(FILTER_ROUNDS), FILTERS.items()):
        for page, own in zip(pages, times, strict=True):
            own.setdefault(key, []).append(page.evaluate(_CHOOSE, [key, value]))
            own.setdefault("none", []).append(page.evaluate(_CHOOSE, [key, ""]))
    return [{key: statistics.median(values) for key, values in own.items()} for own in times]
