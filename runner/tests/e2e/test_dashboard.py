"""Every view of the dashboard in Chromium, on runs of real endpoints. Nothing judges speed."""

import csv
import io
import json
import signal
import statistics
import subprocess
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from support import cli
from support.browser import (
    DESKTOP,
    PHONE,
    assert_whole,
    card,
    choose,
    exported,
    follow,
    open_site,
    reload,
    result,
)

PAIR = "-s quiche -c picoquic"
BULK = "-t bulkgoodput --same-stack --set repetitions=1 --set warmup=0"
LINES = {
    "before": f"{PAIR} -t handshake,longrtt",
    # Less than one round trip of this test.
    "after": f"{PAIR} -t handshake,longrtt --set timeout=1",
    "veth": f"{BULK} -s quiche,quiche-dpdk -c quiche,quiche-dpdk --set size=16MiB",
    "memif": f"{BULK} -s quiche-dpdk -c quiche-dpdk --set size=16MiB --profile local-memif",
    "sweep": f"{BULK} -s picoquic -c picoquic --set size=16MiB --set retakes=1 --sweep gso=off,on",
    # Long enough for the meters to see it.
    "collected": f"{BULK} -s quiche -c quiche --set size=512M --set retakes=0 --collect perf,gaps",
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    runs = {name: cli.run(folder / name, line) for name, line in LINES.items()}
    for name, run in runs.items():
        assert run.status == (1 if name == "after" else 0), run.stdout + run.stderr
    return runs


@pytest.fixture(scope="module")
def site(runs, tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    before, *others = (run.directory for run in runs.values())
    for reported in ([before], others):
        assert cli.quicrig("report", *reported, "-o", site).status == 0
    return site


def rates(cell):
    return [sample["goodput_mbps"] for sample in cell["samples"]]


def rate(cell):
    return statistics.median(rates(cell))


def rows(scope):
    return json.loads(exported(scope, "JSON"))["rows"]


def drawn_text(scope):
    return " ".join(ElementTree.fromstring(exported(scope, "SVG")).itertext())


def test_the_overview_leads_to_why_a_cell_failed_and_to_its_files(browser, site, runs):
    failed = runs["after"].cell(test="longrtt")
    with open_site(browser, site) as page:
        expect(page.locator(".card h3")).to_have_text(["quiche", "picoquic", "quiche-dpdk"])
        recorded = runs["veth"].recorded
        for text in (recorded["stacks"]["quiche"]["version"], recorded["host"]["cpu"], "veth"):
            expect(card(page, "quiche")).to_contain_text(text)
        page.get_by_role("button", name="Why?").click()
        expect(page.locator(".faults")).to_be_in_viewport()
        expect(page.locator(".faults")).to_contain_text(failed["cause"]["summary"])

        follow(page, "Interop")
        table = csv.DictReader(io.StringIO(exported(page.locator(".interop"), "CSV")))
        assert [row["outcome"] for row in table] == [c["outcome"] for c in runs["after"].cells]
        result(page, "longrtt", "quiche", "picoquic").click()
        reload(page)
        expect(page.locator(".reason")).to_have_text(failed["reason"])
        expect(page.locator(".command pre")).to_have_text(failed["command"])
        expect(page.locator(".attempts dt")).to_contain_text(["Captures"])
        [attempt] = failed["attempts"]
        links = {
            link.inner_text(): link.get_attribute("href") for link in page.locator(".files a").all()
        }
        folder = runs["after"].directory / attempt["logs"]
        assert links.keys() == {
            str(f.relative_to(folder)) for f in folder.rglob("*") if f.is_file()
        } - {"sim/packets.json"}
        for name, href in links.items():
            original = folder / name
            assert (site / unquote(href)).read_bytes() == original.read_bytes()
        page.click("#close-detail")
        result(page, "handshake", "quiche", "picoquic").click()
        expect(page.locator(".rung").first).to_contain_text("Initial")


def test_the_heat_map_shows_the_recorded_figures(browser, site, runs):
    kernel, dpdk = runs["veth"].cells
    with open_site(browser, site, fragment="#view=goodput") as page:
        veth = page.locator(".goodput", has_text="veth, 2")
        assert [row["median_mbps"] for row in rows(veth)] == [rate(kernel), rate(dpdk)]
        speed_up = f"{rate(dpdk) / rate(kernel):.2f}\N{MULTIPLICATION SIGN} kernel"
        assert speed_up in drawn_text(veth)
        tile = result(veth, "bulkgoodput", "quiche-dpdk", "quiche-dpdk")
        expect(tile).to_contain_text(speed_up)
        tile.click()
        dialog = page.get_by_role("dialog")
        # A disturbed sample is taken again, and both count if the second is no better.
        assert [row["goodput_mbps"] for row in rows(dialog)] == rates(dpdk)
        sent = dpdk["samples"][0]["server"]["counters"]["tx_datagrams"]
        expect(dialog).to_contain_text(f"tx_datagrams{sent:,}")


def test_each_experiment_draws_what_was_recorded(browser, site, runs):
    collected = runs["collected"].cell()
    with open_site(browser, site, fragment="#view=experiments") as page:
        view = page.locator("#view")
        samples = sum(len(cell["samples"]) for cell in runs["sweep"].cells)
        expect(page.locator(".chart .scatterlayer .point")).to_have_count(samples)
        expect(page.locator(".chart path.box")).to_have_count(0)
        assert [(row["variant"], row["median"]) for row in rows(view)] == [
            (cell["settings"]["gso"], rate(cell)) for cell in runs["sweep"].cells
        ]
        assert "Goodput by gso" in drawn_text(view)

        follow(page, "CPU cost")
        [row] = rows(page.locator(".costs", has_text="collected,"))
        costs = collected["samples"][0]["costs"]
        assert row["server_cpu_s_per_gib"] == costs["server"]["cpu_s_per_gib"] > 0

        follow(page, "CPU profile")
        expect(page.locator(".chart .trace.bars")).to_have_count(5)
        for row in rows(view):
            assert collected["cpu_profiles"][row["role"]]["categories"].items() <= row.items()
        choose(page, "flames", page.locator("#choice-flames option").last.get_attribute("value"))
        reload(page)
        picture = page.get_by_role("img", name="Flame graph: client")
        assert picture.evaluate("image => image.decode().then(() => image.height)") > 50

        follow(page, "Packet spacing")
        expect(page.locator(".scatterlayer .js-line")).to_have_count(1)
        assert rows(view)[0]["cdf_shares"] == [share for _, share in collected["gaps"]["cdf"]]

        follow(page, "Links and hosts")
        assert {row["profile"]: row["median"] for row in rows(view)} == {
            "local": rate(runs["veth"].cell(server="quiche-dpdk")),
            "local-memif": rate(runs["memif"].cell()),
        }
        page.locator(".chart .scatterlayer .point").last.click(force=True)
        expect(page.locator(".headline")).to_contain_text("local-memif")


def test_history_shows_the_cell_that_broke(browser, site):
    with open_site(browser, site, fragment="#view=history&test=longrtt") as page:
        expect(page.locator(".dot")).to_have_text(["✓", "✕"])
        follow(page, "What changed")
        expect(page.locator(".changes tbody")).to_contain_text("longrtt✓ passed → ✕ failed")
        follow(page, "Side by side")
        for side, name in (("a", "before"), ("b", "after")):
            option = page.locator(f"#choice-{side} option", has_text=name)
            choose(page, side, option.get_attribute("value"))
        reload(page)
        expect(page.locator(".compared tr", has_text="longrtt")).to_contain_text("now failed")
        follow(page, "Runs")
        badge = page.get_by_role("img", name="Status of quiche-dpdk")
        assert badge.evaluate("image => image.decode().then(() => image.naturalHeight)") == 20
    assert "2 of 2 passed" in (site / "badges/quiche-dpdk.svg").read_text()


@pytest.mark.parametrize(("viewport", "scheme"), [(DESKTOP, "light"), (PHONE, "dark")])
def test_every_view_fits_the_screen_and_lacks_nothing(browser, site, viewport, scheme):
    links = [
        "Interop",
        "By pair",
        "By test",
        "Performance",
        "Experiments",
        "CPU cost",
        "CPU profile",
    ]
    links += [
        "Packet spacing",
        "Links and hosts",
        "History",
        "What changed",
        "Side by side",
        "Runs",
    ]
    with open_site(browser, site, viewport=viewport, color_scheme=scheme) as page:
        for link in [*links, "Overview"]:
            follow(page, link)
            expect(page.locator(".empty, .notice.severe")).to_have_count(0)
            assert_whole(page)
        page.locator(".best button").first.click()
        expect(page.locator(".samples")).to_be_visible()
        assert_whole(page)


def test_serve_follows_a_run_that_has_yet_to_start(browser, tmp_path):
    line = ["serve", tmp_path / "site", "--port=0", "--follow", tmp_path / "run"]
    with subprocess.Popen([*cli.COMMAND, *line], stdout=subprocess.PIPE, text=True) as server:
        try:
            with open_site(browser, server.stdout.readline().split()[-1]) as page:
                expect(page.locator("#live")).to_be_visible()
                expect(page.locator(".empty")).to_contain_text("No stack has a result")
                cli.run(tmp_path / "run", f"{PAIR} -t handshake").assert_passed(1)
                expect(card(page, "quiche")).to_contain_text("1 of 1 passed", timeout=30_000)
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 128 + signal.SIGINT
