"""What the dashboard makes of a site with many runs, and of an attempt's packets."""

import csv
import io
import json

from playwright.sync_api import expect

from quicrig.reports.plots.panels import Request, panels_for
from quicrig.reports.site import write_site
from quicrig.results.model import Attempt, Cause, StackInfo, load_run
from quicrig.trace.ladder import LADDER_FILE, Ladder
from support import cli
from support.browser import PHONE, assert_whole, card, exported, follow, open_site
from support.comparisons import datapath_runs, itself
from support.runs import result, run_of, saved

MARKUP = "<img src=x onerror=alert(1)>"
CRASH = Cause(side="server", summary=f'server crashed, and said "{MARKUP}"')


def site_of(folder, runs):
    """Each run is reported by itself, as by a nightly job."""
    for night, run in enumerate(runs):
        dated = run.model_copy(update={"start_time": 1e9 + night})
        write_site([saved(folder / f"night{night}", dated)], folder / "site")
    return folder / "site"


def test_twenty_runs_make_one_matrix_and_one_row_for_one_cause(browser, tmp_path):
    def night(n):
        crashed = result("failed", f"t{n}", "a", "b", reason=f"{CRASH.summary} at {n}", cause=CRASH)
        return run_of(crashed, result(test=f"t{n}", server="c"), notes=[f"note {n}"])

    mended = run_of(result(test="t0"))
    with open_site(
        browser, site_of(tmp_path, [*map(night, range(20)), mended]), viewport=PHONE
    ) as page:
        expect(page.locator(".total").first).to_be_in_viewport(ratio=1)
        expect(card(page, "b")).to_contain_text("100% 21 of 21 passed")
        expect(card(page, "b")).to_contain_text("19 failed by a peer")
        expect(card(page, "a")).to_contain_text("5% 1 of 20 passed")
        expect(page.locator(".faults tbody tr")).to_contain_text([f"a as server{CRASH.summary}"])
        expect(page.locator("img")).to_have_count(0)
        assert_whole(page)
        follow(page, "Interop")
        expect(page.locator(".matrix")).to_have_count(1)
        expect(page.locator(".chip")).to_have_count(40)
        follow(page, "By pair")
        expect(page.locator(".tally")).to_have_text(["✕ 19 of 20", "✓ 20 of 20"])
        follow(page, "History")
        follow(page, "Side by side")
        expect(page.locator(".compared")).to_contain_text("now passed")
        # An empty field's label would be printed over the next.
        expect(page.locator(".compared td:empty").first).to_be_hidden()


def test_the_last_results_of_a_large_run_stand_without_the_rest_being_loaded(browser, tmp_path):
    cells = [result(test=f"t{n}") for n in range(600)]
    old = run_of(*cells, result("failed", "rare", reason="server sent too much"), notes=["stale"])
    site = site_of(tmp_path, [old, run_of(*cells, result("skipped", "rare"))])
    with open_site(browser, site) as page:
        expect(page.locator(".total")).to_contain_text("600 of 601 passed")
        expect(page.locator(".notice, .notes")).to_have_count(0)
        assert (
            page.evaluate("[...requests.keys()].filter((path) => path.startsWith('runs/')).length")
            == 1
        )
        page.locator(".faults .link").click()
        expect(page.locator(".reason")).to_have_text("server sent too much")


def test_a_card_is_of_one_image_and_the_matrix_marks_the_other(browser, tmp_path):
    def run(image, *cells):
        return run_of(*cells, stacks={"a": StackInfo(image_id=image, version=image, tier="tuned")})

    runs = [run("one", result("failed"), itself("a", 9000)), run("two", result(test="retry"))]
    with open_site(browser, site_of(tmp_path, runs)) as page:
        for text in ("1 of 1 passed", "2 of an earlier image", "two"):
            expect(card(page, "a")).to_contain_text(text)
        expect(card(page, "a")).not_to_contain_text("9,000")
        expect(page.locator(".total").last).to_contain_text("9,000 Mbit/s earlier image")
        follow(page, "Interop")
        expect(page.locator(".chip")).to_have_text(["✕ handshake°", "✓ retry"])


def test_the_page_the_plot_and_the_summary_agree_on_the_datapaths(browser, tmp_path):
    runs = datapath_runs(tmp_path)
    write_site(runs, tmp_path / "site")
    with open_site(browser, tmp_path / "site") as page:
        chart = page.locator(".datapaths")
        expect(chart).to_contain_text("BaselinePlain sockets on veth")
        expect(chart).to_contain_text("On a veth, bypass is slower than sockets with GSO")
        shown = json.loads(exported(chart, "JSON"))["rows"]
    [panel] = panels_for([*map(load_run, runs)], Request())[1]
    plotted = [row for rows in panel.content.groups.values() for row in rows]
    assert [(row["way"], row["median"], row["ratio"] is None) for row in shown] == [
        (row.label, row.figure.median, len(row.note.split()) == 1) for row in plotted
    ]
    summary = csv.DictReader(io.StringIO(cli.invoke("export", "--summary", *runs).stdout))
    assert sorted(float(row["median"]) for row in summary) == sorted(r["median"] for r in shown)


def test_a_hundred_thousand_packets_are_drawn_as_they_are_seen(browser, tmp_path):
    rows = [
        (1000 * n, 15_000, "server", "lost" if n == 777 else "delivered", n, n, 1200, f"P{n}", n)
        for n in range(1, 100_001)
    ]
    rows[60_000] = (*rows[60_000][:7], MARKUP, 60_001)
    attempt = Attempt(outcome="failed", reason="why", logs="a_b")
    run = saved(tmp_path / "run", run_of(result("failed", reason="why", attempts=[attempt])))
    (run / "a_b/sim").mkdir(parents=True)
    ladder = Ladder(counts="stream data", cited=[60_000], rows=rows)
    (run / "a_b" / LADDER_FILE).write_text(ladder.model_dump_json())
    write_site([run], tmp_path / "site")
    with open_site(browser, tmp_path / "site", viewport=PHONE) as page:
        page.locator(".faults .link").click()
        expect(page.locator(".packets")).to_contain_text("100,000 datagrams, 1 lost")
        expect(page.locator(".rung.cited")).to_contain_text(MARKUP)
        page.get_by_role("button", name="Next loss").click()
        expect(page.locator(".rung.is-lost")).to_contain_text("P777")
        page.get_by_role("button", name="End", exact=True).click()
        expect(page.locator(".rung").last).to_contain_text("P100000")
        assert page.locator(".rung").count() < 30
        expect(page.locator("img")).to_have_count(0)
