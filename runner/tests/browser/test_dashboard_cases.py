"""The dashboard in Chromium, on runs that are made up so that mistakes show."""

# ruff: noqa: RUF001  (the page really shows en dashes and multiplication signs)

import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from quicrig.reports.site import prune_site, write_site
from support.browser import (
    PHONE,
    assert_whole,
    card,
    choose,
    follow,
    open_site,
    reload,
    result,
)
from support.raw_runs import cell, measured, save_run, site_of

KERNEL = ["quiche", "picoquic"]
DPDK = ["quiche-dpdk", "picoquic-dpdk"]
EXPERIMENTS = [
    "Settings",
    "Latency under load",
    "Latency distribution",
    "CPU cost",
    "CPU profile",
    "Packet spacing",
    "Links and hosts",
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Three runs reported together: interop, and goodput on two profiles."""
    root = tmp_path_factory.mktemp("dashboard")
    image = {"tier": "tuned", "version": "1.2.3", "image_created": "2024-01-01T00:00:00.123456789Z"}
    common = {
        "start_time": 1704974400,  # 2024-01-11, noon
        "host": {"cpu": "Test CPU", "cores": 2},
        "stacks": dict.fromkeys(KERNEL, image) | dict.fromkeys(DPDK, image | {"datapath": "dpdk"}),
    }
    attempts = [
        {"outcome": "failed", "reason": "timed out", "logs": "try 1", "files": ["out#.txt", "x"]},
        {"outcome": "passed", "seed": 77},
    ]
    retried = {"flaky": True, "attempts": attempts, "warnings": ["slow"], "command": "quicrig run"}
    failure = {"reason": "one byte differs", "known_failure": "a bug of theirs"}
    interop = [
        cell("quiche", "quiche", "handshake"),
        cell("quiche", "quiche", "transfer", "unsupported"),
        cell("quiche", "picoquic", "handshake", **retried),
        cell("quiche", "picoquic", "transfer", "failed", **failure),
        cell("picoquic", "quiche", "handshake", "error"),
        cell("picoquic", "quiche", "transfer", "skipped"),
    ]
    rates = {("quiche", "picoquic"): [900, 1000, 2000], tuple(DPDK): [2400, 2600]}
    sample = {"limit": "client", "costs": {"server": {"cpu_s_per_gib": 1.25}}}
    veth = [
        measured(server, client, rates.get((server, client), [500]), sample=sample, link="veth")
        for server in DPDK + KERNEL
        for client in DPDK + KERNEL
    ]
    memif = [measured(server, client, [7000], link="memif") for server in DPDK for client in DPDK]
    runs = [
        save_run(root / "interop", interop, notes=["a remark on the run"], **common),
        save_run(root / "veth", veth, profile="local", **common),
        save_run(root / "memif", memif, profile="local-memif", **common),
    ]
    (runs[0] / "try 1").mkdir()
    (runs[0] / "try 1/out#.txt").write_text("what the client said")
    write_site(runs, root / "site")
    for run in runs:
        shutil.rmtree(run)
    return root / "site"


def test_the_figures_are_right_and_profiles_are_kept_apart(browser, site):
    with open_site(browser, site) as page:
        expect(page.locator(".card h3")).to_have_text(KERNEL + DPDK)
        page.get_by_text("1 note").click()
        expect(page.locator("#context")).to_contain_text("interop: a remark on the run")
        expect(card(page, "quiche")).to_contain_text("81% 9 of 11 passed")
        expect(card(page, "quiche")).to_contain_text("built 2024-01-01, 10 days before the run")
        best = card(page, "quiche-dpdk").locator(".best")
        expect(best.locator("strong")).to_have_text(["2,500", "500", "7,000", "7,000"])
        expect(best.locator(".cost")).to_have_text(["1.25 CPU s/GiB"])
        expect(best.locator("p")).to_contain_text(["local · veth · Test CPU", "memif · Test CPU"])

        follow(page, "Performance")
        titles = ["bulkgoodput on local", "bulkgoodput on local-memif"]
        expect(page.locator(".goodput h3")).to_have_text(titles)
        veth, memif = page.locator(".goodput").all()
        expect(veth.locator("thead th[scope=col]")).to_have_text(KERNEL + DPDK)
        expect(veth.locator("dd")).to_contain_text(["veth", "Test CPU, 2 cores"])
        expect(result(veth, "bulkgoodput", *DPDK)).to_contain_text("2.50× kernel")
        expect(memif.locator(".tile strong")).to_have_text(["7,000"] * 4)
        expect(memif).not_to_contain_text("× kernel")
        tile = result(veth, "bulkgoodput", *KERNEL)
        expect(tile.locator("*")).to_have_text(["1,000", "900–2,000"])
        tile.click()
        expect(page.locator(".samples td:nth-child(2)")).to_have_text(["900", "1,000", "2,000"])
        expect(page.locator(".headline")).to_contain_text("the client's CPU in 3 of 3 samples")
        page.go_back()
        expect(page.get_by_role("dialog")).to_be_hidden()


def test_filters_layouts_and_an_open_cell_survive_reload(browser, site):
    with open_site(browser, site, fragment="#view=interop") as page:
        chips, dialog = page.locator(".chip"), page.get_by_role("dialog")
        assert [text[0] for text in chips.all_inner_texts()] == list("✓?!–✓✕")
        for key, value, count in [("stack", "picoquic", 4), ("test", "transfer", 2)]:
            choose(page, key, value)
            expect(chips).to_have_count(count)
        choose(page, "outcome", "failed")
        reload(page)
        expect(chips).to_have_text(["✕ transfer"])
        expect(page.locator("#choice-stack")).to_have_value("picoquic")
        choose(page, "outcome", "flaky")
        expect(page.locator("#view")).to_contain_text("No result matches")
        page.click("#clear-filters")

        follow(page, "By pair")
        expect(page.locator(".tally")).to_have_text(["✓ 1 of 1", "! 1 of 1", "✕ 1 of 2"])
        follow(page, "By test")
        reload(page)
        page.get_by_role("button", name="handshake, quiche as server: 2 passed").click()
        expect(chips).to_have_text(["✓ handshake", "✓ handshake~*"])

        result(page, "handshake", *KERNEL).click()
        reload(page)
        for text in ["flaky", "Warning: slow", "timed out", "seed 77", "x not copied"]:
            expect(dialog).to_contain_text(text)
        dialog.get_by_role("link", name="out#.txt").click()
        expect(page.locator("body")).to_have_text("what the client said")


def test_the_keyboard_reaches_and_leaves_a_cell(browser, site):
    with open_site(browser, site) as page:
        for key in ["Tab"] * 3 + ["Enter"]:
            page.keyboard.press(key)
        expect(page.locator("#view")).to_be_focused()
        for key in ["Tab"] * 4 + ["ArrowDown"]:
            page.keyboard.press(key)
        expect(page.locator("#clear-filters")).to_have_attribute("aria-disabled", "false")
        expect(page.locator("#choice-stack")).to_be_focused()
        for key in ["Tab"] * 9 + ["ArrowRight", "ArrowDown", "Enter"]:
            page.keyboard.press(key)
        expect(page.get_by_role("dialog")).to_contain_text("Known failure: a bug of theirs")
        page.keyboard.press("Escape")
        expect(result(page, "transfer", *KERNEL)).to_be_focused()
        page.wait_for_url(lambda url: "cell=" not in url)


def test_sweeps_marks_and_simulated_links_are_kept_apart(browser, tmp_path):
    on, off = {"settings": {"gso": "on"}}, {"settings": {"gso": "off"}}
    cells = [
        cell("a", "a", "goodput", average={"mean_mbps": 9.5, "deviation_mbps": 0.1}),
        measured("a", "a", [1000], **on),
        measured("a-dpdk", "a", [3000], sample={"limit": "link"}, **on),
        measured("a", "b", [800], sample={"verified": False}, **on),
        measured("a", "a", [9999], outcome="failed", **off),
        measured("a-dpdk", "a", [2000], **off),
        cell("a", "a", "handshake", **on),
        cell("a", "a", "handshake", **off),
    ]
    stacks = {"a": {"tier": "tuned"}, "b": {"tier": "stock"}}
    with open_site(browser, site_of(tmp_path, cells, stacks=stacks)) as page:
        expect(card(page, "a").locator(".best strong")).to_have_text(["1,000", "3,000"])
        expect(card(page, "b").locator(".best .tag")).to_have_text(["stock", "unverified"])
        follow(page, "Interop")
        expect(page.locator(".interop code")).to_have_text(["gso=on", "gso=off"])
        follow(page, "Performance")
        with_gso, without_gso, simulated = page.locator(".goodput").all()
        expect(result(with_gso, "bulkgoodput", "a-dpdk", "a")).to_contain_text("3.00× kernel")
        expect(with_gso.locator(".tile .tag")).to_have_text(["link-limited", "stock", "unverified"])
        expect(without_gso.locator(".tile")).to_have_text(["✕ failed", "2,0001 sample"])
        expect(simulated).to_contain_text("simulated 10 Mbit/s link")
        expect(simulated.locator(".tile")).to_contain_text("9.50± 0.10095% of link")


def test_a_metric_that_is_no_goodput_keeps_its_unit_and_its_direction(browser, tmp_path):
    latency = {"name": "latency_us", "label": "Latency", "unit": "µs", "higher_is_better": False}
    tests = {"ping": {"abbreviation": "P", "is_measurement": True, "metrics": [latency]}}

    def pinged(server, value):
        samples = [{"metrics": {"latency_us": value + n}} for n in (-1, 0, 1)]
        return cell(server, "b", "ping", samples=samples, link="veth")

    for night, value in enumerate((200, 400)):
        cells = [pinged("slow", value), pinged("quick", 100)]
        run = save_run(tmp_path / f"night{night}", cells, tests=tests, start_time=1e9 + night)
        write_site([run], tmp_path / "site")
    with open_site(browser, tmp_path / "site") as page:
        expect(page.locator(".total").last).to_contain_text("100 µs")
        follow(page, "Performance")
        expect(page.locator(".tile.heat-5")).to_contain_text("100")
        page.locator(".tile.heat-1").click()
        expect(page.locator(".headline")).to_contain_text("400 µs")
        page.click("#close-detail")
        expect(page.locator("main")).not_to_contain_text("Mbit/s")
        follow(page, "History")
        expect(page.locator(".dot.shift.down")).to_have_text("▲")


def test_history_marks_shifts_and_new_images_and_outlives_the_logs(browser, tmp_path):
    site = tmp_path / "site"
    for night, (rate, image) in enumerate([(1000, "one"), (1010, "one"), (808, "two")]):
        attempts = [{"outcome": "passed", "files": ["run.json"]}]
        cells = [measured("a", "b", range(rate - 2, rate + 3), attempts=attempts)]
        cells.append(measured("c", "b", [500, 501, 502]))
        fields = {"start_time": 1e9 + night * 1e5, "stacks": {"a": {"image_id": image}}}
        write_site([save_run(tmp_path / f"night{night}", cells, **fields)], site)
    prune_site(site, 1)
    with open_site(browser, site, fragment="#view=history") as page:
        expect(page.locator(".dot")).to_have_text(["✓", "✓", "▼"])
        expect(page.locator(".strip .event-mark")).to_have_text(["", "", "◆"])
        expect(page.locator(".chart .annotation-text")).to_have_text(["◆", "−20.0%"])
        page.locator(".dot").first.click()
        expect(page.get_by_role("dialog")).to_contain_text("1,000 Mbit/s")
        expect(page.get_by_role("dialog")).to_contain_text("Pruned")
        expect(page.locator(".files")).to_have_count(0)
        page.click("#close-detail")
        follow(page, "What changed")
        expect(page.locator(".changes tbody")).to_contain_text("−20.0%new image of a: one → two")
        follow(page, "Side by side")
        expect(page.locator(".compared tbody")).to_contain_text("−20.0%slower")
        assert "&a=" in page.locator("#permalink").get_attribute("href")
        choose(page, "a", page.locator("#choice-a option").last.get_attribute("value"))
        reload(page)
        expect(page.locator(".compared tbody")).to_contain_text("−19.2%slower")


def test_earlier_runs_load_on_demand_from_a_server_under_any_path(browser, tmp_path):
    site = tmp_path / "some" / "path"
    write_site([save_run(tmp_path / "old", [cell("b", "b", "retry", "failed")])], site)
    write_site([save_run(tmp_path / "new", [cell("b", "b", "retry")]), tmp_path / "gone"], site)
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            with open_site(browser, f"http://127.0.0.1:{server.server_port}/some/path/") as page:
                expect(page.locator(".notice")).to_contain_text("Unreadable run: .../gone")
                expect(page.locator(".card h3")).to_have_text(["b"])
                heavy = ("/path/runs/", "/path/history/", "plotly")
                assert [sum(part in path for path in requests) for part in heavy] == [1, 0, 0]
                follow(page, "Permalink")
                write_site([save_run(tmp_path / "newer", [cell("c", "c", "retry")])], site)
                reload(page)
                follow(page, "Runs")
                page.get_by_role("checkbox", name="old").check()
                page.get_by_role("checkbox", name="new", exact=True).uncheck()
                follow(page, "Overview")
                expect(page.locator(".card")).to_contain_text(["0 of 1 passed"])
        finally:
            server.shutdown()


def test_an_empty_partial_run_and_a_stale_link_are_explained(browser, tmp_path):
    with open_site(browser, site_of(tmp_path, [], planned_cells=8)) as page:
        expect(page.locator(".notice")).to_contain_text("0 of 8 planned")
        views = ["Interop", "Performance", "History", "Experiments", *EXPERIMENTS[1:]]
        options = ["-t interop", "-t bulkgoodput", "report RUN", "--sweep", "--sweep load"]
        options += ["-t latency", "-t bulkgoodput"]
        options += ["--collect perf", "--collect gaps", "--profile local-memif"]
        for view, option in zip(views, options, strict=True):
            follow(page, view)
            expect(page.locator(".empty pre")).to_contain_text(option)
        page.evaluate("location.hash = 'run=other'")
        expect(page.locator(".notice")).to_contain_text("not in this site")


@pytest.mark.parametrize(
    ("other", "fields", "rate", "tally"),
    [
        ([cell("a", "a", "retry", "error")], {}, "50% 1 of 2 passed", "! 1 of 2"),
        ([], {"unfinished": [cell("a", "a", "retry")]}, "Incomplete 1 of 2 passed", "… 1 of 2"),
        ([], {"planned_cells": 9}, "Incomplete 1 of 1 passed", "✓ 1 of 1"),
    ],
)
def test_one_pass_among_cells_without_a_verdict_is_no_full_score(
    browser, tmp_path, other, fields, rate, tally
):
    site = site_of(tmp_path, [cell("a", "a", "handshake"), *other], **fields)
    with open_site(browser, site) as page:
        expect(page.locator(".total > p, .pass-rate > p")).to_have_text([rate, rate])
        page.evaluate("location.hash = 'view=interop&layout=pairs'")
        expect(page.locator(".tally")).to_have_text([tally])


def test_a_run_with_only_the_required_keys_shows_no_gaps(browser, tmp_path):
    keys = {"settings": {"gso": "on"}, "reason": "", "duration_s": 4.2}
    only = cell(*DPDK, "bulkgoodput", samples=[{"goodput_mbps": 4123.4}], **keys)
    with open_site(browser, site_of(tmp_path, [only])) as page:
        expect(page.locator(".best p").first).to_have_text("link and hardware not recorded")
        assert_whole(page)
        follow(page, "Performance")
        page.locator(".tile").click()
        expect(page.get_by_role("dialog")).to_contain_text("4,123 Mbit/s")
        assert_whole(page)


def test_a_large_matrix_fills_as_it_scrolls_inside_a_phone_page(browser, tmp_path):
    tests = {f"test{number}": {"abbreviation": f"T{number}"} for number in range(12)}
    stacks = [*"abcdefghijkl", "long" * 30]
    cells = [cell(a, b, test) for a in stacks for b in stacks for test in tests]
    with open_site(browser, site_of(tmp_path, cells, tests=tests), viewport=PHONE) as page:
        assert_whole(page)
        follow(page, "Interop")
        assert_whole(page)
        expect(page.locator(".chips .legend")).to_contain_text("T11 test11")
        last = result(page, "test11", stacks[-1], stacks[-1])
        expect(last).to_have_count(0)
        scroller = page.locator(".scroller")
        extent = scroller.evaluate("box => [box.scrollWidth, box.scrollHeight]")
        scroller.evaluate("box => box.scrollTo(box.scrollWidth, box.scrollHeight)")
        last.click()
        expect(page.locator("#detail-title")).to_have_text("test11")
        assert scroller.evaluate("box => [box.scrollWidth, box.scrollHeight]") == extent


@pytest.mark.parametrize(
    ("fragment", "label"),
    [
        ("view=interop", "t0, server s0, client s24:"),
        ("view=interop&layout=pairs", "server s0, client s24:"),
        ("view=interop&layout=tests", "t24, s0 as server:"),
        ("view=goodput", "bulkgoodput, server s0, client s24:"),
    ],
)
def test_the_keyboard_reaches_rows_that_are_not_built_yet(browser, tmp_path, fragment, label):
    stacks, tests = [f"s{n}" for n in range(25)], [f"t{n}" for n in range(25)]
    cells = [cell(a, b, test) for a in stacks[:2] for b in stacks for test in tests]
    cells += [measured(a, b, [1000]) for a in stacks for b in stacks]
    known = {test: {"abbreviation": test} for test in tests}
    known["bulkgoodput"] = {"abbreviation": "BG", "is_measurement": True}
    site = site_of(tmp_path, cells, tests=known, stacks={s: {"tier": "tuned"} for s in stacks})
    with open_site(
        browser, site, fragment=f"#{fragment}", viewport=PHONE | {"height": 500}
    ) as page:
        last = page.get_by_role("button", name=label)
        expect(last).to_have_count(0)
        page.locator(".matrix button").first.focus()
        for _ in range(24):
            page.keyboard.press("ArrowDown")
        expect(last).to_be_focused()
        for key in ("ArrowLeft", "ArrowRight"):
            page.keyboard.press(key)
        expect(last).to_be_focused()


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ("console.error('oops')", "console error: oops"),
        ("throw new Error('oops')", "uncaught: oops"),
        ("document.write('<script src=../other.js><\\/script>')", "request outside the site"),
    ],
)
def test_the_browser_helper_notices_a_faulty_page(browser, tmp_path, script, complaint):
    (tmp_path / "other.js").touch()
    site = tmp_path / "site"
    site.mkdir()
    (site / "index.html").write_text(f"<script>{script}</script><main aria-busy=false>drawn</main>")
    with pytest.raises(AssertionError, match=complaint), open_site(browser, site):
        pass
