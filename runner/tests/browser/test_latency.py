"""The charts of requests, in Chromium."""

import csv
import io

from playwright.sync_api import expect

from quicrig.reports.site import write_site
from support.browser import assert_whole, choose, exported, follow, open_site, result
from support.latencies import under_load
from support.runs import saved


def curves(page):
    page.locator(".chart").scroll_into_view_if_needed()
    page.wait_for_selector(".js-plotly-plot .scatterlayer .trace")
    return page.evaluate("document.querySelector('.js-plotly-plot').data.map((c) => [c.x, c.y])")


def test_latency_is_shown_by_datapath_against_load_and_as_a_distribution(browser, tmp_path):
    write_site([saved(tmp_path / run.profile, run) for run in under_load()], tmp_path / "site")
    with open_site(browser, tmp_path / "site") as page:
        expect(page.locator("main")).to_contain_text("Best latency on local-memif")
        follow(page, "Performance")
        expect(page.locator("main")).to_contain_text("Median latency by stack and datapath")
        assert_whole(page)
        result(page, "latency", "a", "a").last.click()
        expect(page.locator("dialog")).to_contain_text("CPU time per request")
        expect(page.locator("dialog")).not_to_contain_text("Verified")
        page.keyboard.press("Escape")
        follow(page, "Experiments")
        follow(page, "Latency under load")
        choose(page, "metric", "latency_p99_us")
        loads = [1000, 50_000]
        assert sorted(curves(page)) == [[loads, [50, 50]], [loads, [200, 45_000]]]
        rows = csv.DictReader(io.StringIO(exported(page.locator("main"), "CSV")))
        assert sorted(float(row["latency_p50_us"]) for row in rows) == [10, 10, 40, 9000]
        follow(page, "Latency distribution")
        assert [[9000, 90_000], [1, 0.505]] in curves(page)
        assert_whole(page)
