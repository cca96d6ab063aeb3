"""The dashboard in Chromium, on runs whose figures are chosen so that mistakes show."""

# ruff: noqa: RUF001  (the page really shows en dashes and multiplication signs)

import json
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from quicrig.site import write_site
from support.browser import PHONE, chromium, open_site, wait_until_drawn

KERNEL = ["quiche", "picoquic"]
DPDK = ["quiche-dpdk", "picoquic-dpdk"]


def cell(server, client, test, outcome="passed", **fields):
    return {"server": server, "client": client, "test": test, "outcome": outcome, **fields}


def measured(server, client, rates, test="bulkgoodput", verified=True, **fields):
    report = {"effective": {"gso": "on"}, "counters": {"tx_packets": 12345}}
    samples = [{"goodput_mbps": rate, "verified": verified, "server": report} for rate in rates]
    return cell(server, client, test, samples=samples, **fields)


def save_run(folder, cells, **fields):
    folder.mkdir()
    (folder / "run.json").write_text(json.dumps({"format": 1, "cells": cells, **fields}))
    return folder


def site_of(tmp_path, cells, **fields):
    write_site([save_run(tmp_path / "run", cells, **fields)], tmp_path / "site")
    return tmp_path / "site"


def result(scope, test, server, client):
    return scope.get_by_role("button", name=f"{test}, server {server}, client {client}:")


def card(page, name):
    return page.get_by_role("article", name=name, exact=True)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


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
    interop = [
        cell("quiche", "quiche", "handshake"),
        cell("quiche", "quiche", "transfer", "unsupported"),
        cell("quiche", "picoquic", "handshake", **retried),
        cell("quiche", "picoquic", "transfer", "failed", reason="one byte differs"),
        cell("picoquic", "quiche", "handshake", "error"),
        cell("picoquic", "quiche", "transfer", "skipped"),
    ]
    rates = {("quiche", "picoquic"): [900, 1000, 2000], tuple(DPDK): [2400, 2600]}
    veth = [
        measured(server, client, rates.get((server, client), [500]), link="veth")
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


@pytest.fixture
def page(browser, site):
    with open_site(browser, site) as page:
        yield page


def test_the_first_view_shows_every_stack_and_keeps_profiles_apart(page):
    expect(page.locator(".card h3")).to_have_text(KERNEL + DPDK)
    expect(page.locator("#summary")).to_contain_text("interop: a remark on the run")
    assert [text[0] for text in page.locator(".chip").all_inner_texts()] == list("✓?!–✓✕")
    expect(page.locator(".goodput h3")).to_have_text(
        ["bulkgoodput on local", "bulkgoodput on local-memif"]
    )
    veth, memif = page.locator(".goodput").all()
    expect(veth.locator("thead th[scope=col]")).to_have_text(KERNEL + DPDK)
    expect(veth.locator(".tile")).to_have_count(16)
    expect(veth.locator("dd")).to_contain_text(["veth", "Test CPU, 2 cores"])
    expect(result(veth, "bulkgoodput", *KERNEL).locator("*")).to_have_text(["1,000", "900–2,000"])
    expect(result(veth, "bulkgoodput", *DPDK)).to_contain_text("2.50× kernel")
    expect(memif.locator(".tile strong")).to_have_text(["7,000"] * 4)
    expect(memif).not_to_contain_text("× kernel")

    expect(card(page, "quiche")).to_contain_text("90% 9 of 10 passed")
    expect(card(page, "quiche")).to_contain_text("built 2024-01-01, 10 days old")
    best = card(page, "quiche-dpdk").locator(".best")
    expect(best.locator("strong")).to_have_text(["2,500", "500", "7,000", "7,000"])
    expect(best.locator("p")).to_contain_text(["local · veth · Test CPU", "local-memif · memif"])


def test_a_cell_explains_itself_survives_reload_and_links_to_its_logs(page):
    dialog = page.get_by_role("dialog")
    result(page.locator(".goodput").first, "bulkgoodput", *KERNEL).click()
    expect(dialog.locator(".samples tbody td:nth-child(2)")).to_have_text(["900", "1,000", "2,000"])
    expect(dialog.locator(".endpoints tbody")).to_contain_text(["gsoon", "tx_packets12,345"])
    page.go_back()
    expect(dialog).to_be_hidden()

    result(page, "handshake", *KERNEL).click()
    page.reload()
    for text in ["flaky", "Warning: slow", "timed out", "seed 77", "quicrig run", "x not copied"]:
        expect(dialog).to_contain_text(text)
    dialog.get_by_role("link", name="out#.txt").click()
    expect(page.locator("body")).to_have_text("what the client said")


def test_filters_narrow_the_matrix_and_survive_reload(page):
    chips = page.locator(".chip")
    page.select_option("#filter-stack", "picoquic")
    expect(chips).to_have_count(4)
    page.select_option("#filter-test", "transfer")
    expect(chips).to_have_count(2)
    page.select_option("#filter-outcome", "failed")
    page.reload()
    expect(chips).to_have_text(["✕ transfer"])
    expect(page.locator("#filter-stack")).to_have_value("picoquic")
    page.select_option("#filter-outcome", "flaky")
    expect(page.locator("#interop")).to_contain_text("No result matches")
    page.click("#clear-filters")
    expect(chips).to_have_count(6)


def test_the_keyboard_reaches_and_leaves_a_cell(page):
    page.get_by_role("link", name="Interop").press("Enter")
    expect(page.locator("#interop")).to_be_focused()
    for key in ["Tab"] * 6 + ["ArrowRight", "ArrowDown", "Enter"]:
        page.keyboard.press(key)
    expect(page.get_by_role("dialog")).to_contain_text("one byte differs")
    page.keyboard.press("Escape")
    expect(result(page, "transfer", *KERNEL)).to_be_focused()
    assert "cell=" not in page.url
    page.keyboard.press("Tab")
    expect(page.locator(".tile").first).to_be_focused()


def test_sweeps_marks_and_simulated_links_are_kept_apart(browser, tmp_path):
    on, off = {"settings": {"gso": "on"}}, {"settings": {"gso": "off"}}
    cells = [
        measured("a", "a", [9.5], test="goodput"),
        measured("b", "b", [9.0], test="goodput"),
        measured("a", "a", [1000], **on),
        measured("a-dpdk", "a", [3000], **on),
        measured("a", "b", [800], verified=False, **on),
        measured("a", "a", [9999], outcome="failed", **off),
        measured("a-dpdk", "a", [2000], **off),
        cell("a", "a", "handshake", **on),
        cell("a", "a", "handshake", **off),
    ]
    stacks = {"a": {"tier": "tuned"}, "b": {"tier": "stock"}}
    with open_site(browser, site_of(tmp_path, cells, stacks=stacks)) as page:
        expect(page.locator(".interop code")).to_have_text(["gso=on", "gso=off"])
        with_gso, without_gso, simulated = page.locator(".goodput").all()
        expect(result(with_gso, "bulkgoodput", "a-dpdk", "a")).to_contain_text("3.00× kernel")
        expect(with_gso.locator(".tile .tag")).to_have_text(["stock", "unverified"])
        expect(without_gso.locator(".tile")).to_have_text(["✕ failed", "2,0001 sample"])
        expect(simulated).to_contain_text("simulated 10 Mbit/s link")
        expect(result(simulated, "goodput", "a", "a")).to_contain_text("95% of link")
        expect(card(page, "a").locator(".best strong")).to_have_text(["1,000", "3,000"])
        expect(card(page, "b").locator(".best strong")).to_have_text(["800"])


def test_earlier_runs_load_on_demand_from_a_server_under_any_path(browser, tmp_path):
    site = tmp_path / "some" / "path"
    write_site([save_run(tmp_path / "old", [cell("a", "a", "handshake")])], site)
    write_site([save_run(tmp_path / "new", [cell("b", "b", "retry")]), tmp_path / "gone"], site)
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            with open_site(browser, f"http://127.0.0.1:{server.server_port}/some/path/") as page:
                expect(page.locator(".notice")).to_contain_text(f"Unreadable run: {tmp_path}/gone")
                expect(page.locator(".card h3")).to_have_text(["b"])
                assert sum("run.js" in path for path in requests) == 1
                page.get_by_role("checkbox", name="old").check()
                page.reload()
                expect(page.locator(".card h3")).to_have_text(["b", "a"])
        finally:
            server.shutdown()


def test_an_empty_partial_run_and_a_stale_link_are_explained(browser, tmp_path):
    with open_site(browser, site_of(tmp_path, [], planned_cells=8)) as page:
        expect(page.locator(".notice")).to_contain_text("0 of 8 planned")
        expect(page.locator("#interop")).to_contain_text("quicrig run -t interop")
        expect(page.locator("#goodput")).to_contain_text("quicrig run -t bulkgoodput")
        page.goto(f"{page.url}#run=other&cell=none")
        expect(page.locator(".notice")).to_contain_text(["not in this site", "do not hold"])


def test_a_run_with_only_the_required_keys_shows_no_gaps(browser, tmp_path):
    keys = {"settings": {"gso": "on"}, "reason": "", "duration_s": 4.2}
    only = cell(*DPDK, "bulkgoodput", samples=[{"goodput_mbps": 4123.4}], **keys)
    with open_site(browser, site_of(tmp_path, [only])) as page:
        expect(page.locator(".goodput dd")).to_contain_text(["not recorded", "not recorded"])
        page.locator(".tile").click()
        expect(page.get_by_role("dialog")).to_contain_text("4,123 Mbit/s")
        text = page.locator("body").inner_text()
        assert [gap for gap in ["undefined", "null", "NaN", "false", "1970"] if gap in text] == []


def test_markup_and_special_names_stay_text(browser, tmp_path):
    markup = '</script><img src=x onerror="document.title=1">&a=#%'
    names = [markup, "__proto__", "constructor"]
    free_text = {"reason": markup, "warnings": [markup], "command": markup, "link": markup}
    cells = [cell(name, name, name, "failed", **free_text) for name in names]
    cells.append(measured(markup, "__proto__", [5], settings={"__proto__": markup}))
    stacks = {
        markup: {"url": "https://example.org/stack", "origin": markup, "datapath": markup},
        "__proto__": {"url": "javascript:alert(1)//https://", "version": "7.7"},
    }
    site = site_of(tmp_path, cells, stacks=stacks, notes=[markup], profile=markup, id=markup)
    with open_site(browser, site) as page:
        expect(page.locator(".card h3")).to_have_text(names)
        expect(card(page, "__proto__").locator("dd")).to_have_text(
            ["7.7", "javascript:alert(1)//https://"]
        )
        expect(page.locator("main a")).to_have_attribute("href", "https://example.org/stack")
        expect(page.locator(".goodput code")).to_have_text(f"__proto__={markup}")
        page.select_option("#filter-stack", markup)
        page.locator(".chip").click()
        page.reload()
        wait_until_drawn(page)
        expect(page.locator(".reason")).to_have_text(markup)
        expect(page.locator("img")).to_have_count(0)


def test_a_full_matrix_scrolls_inside_a_dark_phone_page(browser, tmp_path):
    tests = {f"test{number}": {"abbreviation": f"T{number}"} for number in range(25)}
    stacks = [*KERNEL, *DPDK, "long" * 30]
    cells = [cell(a, b, test) for a in stacks for b in stacks for test in tests]
    cells += [measured(a, b, [100]) for a in stacks for b in stacks]
    site = site_of(tmp_path, cells, tests=tests)
    with open_site(browser, site, viewport=PHONE, color_scheme="dark") as page:
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        expect(page.locator("body")).to_have_css("background-color", "rgb(14, 19, 27)")
        expect(page.locator(".interop .legend")).to_contain_text("T24 test24")
        page.locator(".chip").last.click()
        expect(page.locator("#detail-title")).to_have_text("test24")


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
