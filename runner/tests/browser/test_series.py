"""The charts of a shaped link, in Chromium."""

import csv
import io

from playwright.sync_api import expect

from quicrig.reports.site import write_site
from quicrig.results.metrics import OF_SHAPED_LINK, OVER_TIME
from support.browser import assert_whole, choose, exported, follow, open_site
from support.passages import two_queues
from support.runs import saved


def curves(holder):
    holder.locator(".chart").first.scroll_into_view_if_needed()
    holder.locator(".js-plotly-plot .scatterlayer .trace").first.wait_for(state="attached")
    return holder.locator(".js-plotly-plot").first.evaluate("(plot) => plot.data.map((c) => c.y)")


def test_series_are_drawn_for_each_cell_and_for_each_of_its_samples(browser, tmp_path):
    write_site([saved(tmp_path / "run", two_queues())], tmp_path / "site")
    with open_site(browser, tmp_path / "site") as page:
        main, dialog = page.locator("main"), page.locator("dialog")
        follow(page, "Experiments")
        choose(page, "metric", "queue_delay_ms")
        expect(main).to_contain_text("Queueing delay by queue")
        expect(main).not_to_contain_text("Kernel TCP on this link")
        follow(page, "Over time")
        assert curves(main) == [[1, 600, 600], [1, 900, 900]]
        choose(page, "quantity", "rtt_ms")
        rows = csv.DictReader(io.StringIO(exported(main, "CSV")))
        assert [(row["time_s"], row["rtt_ms"]) for row in rows][:2] == [
            ("0.25", ""),
            ("0.75", "21"),
        ]
        assert_whole(page)
        curves(main)
        page.evaluate(
            "changeState({cell: document.querySelector('.js-plotly-plot').data[0].customdata[0]})"
        )
        expect(dialog).to_contain_text("1,000 Mbit/s, 10 ms each way")
        expect(dialog).to_contain_text("Drops at the queue")
        assert curves(dialog) == [[1, 700, 700], [1, 500, 500], [1, 600, 600]]

        # The page repeats these definitions.
        assert page.evaluate("LINK_METRICS") == [metric.model_dump() for metric in OF_SHAPED_LINK]
        quantities = [
            [metric.name, metric.model_dump(include={"label", "unit"})] for metric in OVER_TIME
        ]
        assert page.evaluate("[...QUANTITIES]") == quantities
