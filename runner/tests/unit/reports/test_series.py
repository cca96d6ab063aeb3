"""Tables, CSV and plots of a shaped link."""

import csv
import io

from quicrig.reports.figures import figure_tables
from quicrig.reports.plots.panels import Kind, Request, panels_for
from quicrig.reports.sample_table import samples_csv, summary_csv
from support import cli
from support.passages import behind_queue, two_queues
from support.runs import run_of, saved


def test_the_table_has_the_queue_and_not_the_unshaped_links_ceiling():
    [(title, (headings, row, _))] = figure_tables(two_queues())
    assert "TCP reaches" not in title
    assert {"queue ms": "2", "drops %": "0.6"}.items() <= dict(
        zip(headings, row, strict=True)
    ).items()


def test_csv_has_the_shape_and_the_links_figures_but_no_series():
    runs = [("run", two_queues())]
    row, summary = (
        next(csv.DictReader(io.StringIO(of(runs)))) for of in (samples_csv, summary_csv)
    )
    assert (row["shape.queue_bytes"], row["metrics.queue_delay_ms"]) == ("250000", "2.0")
    assert summary["queue_drops_percent.median"] == "0.6"
    assert not any("series" in column for column in row)


def test_cells_are_drawn_by_their_median_sample_and_a_single_cell_by_all():
    _, [panel] = panels_for([two_queues()], Request(Kind.SERIES))
    assert [*panel.content.charts] == ["Goodput (Mbit/s)", "Smoothed RTT (ms)"]
    assert [curve[-1] for curve in panel.content.charts["Goodput (Mbit/s)"]] == [
        (1.25, 600),
        (1.25, 900),
    ]
    _, [panel] = panels_for(
        [run_of(behind_queue(9000, 7, 5))], Request(Kind.SERIES, metric="rtt_ms")
    )
    assert panel.content.charts == {
        "Smoothed RTT (ms)": [[(0.25, None), (0.75, 21), (1.25, 22)]] * 2
    }


def test_plot_draws_series_and_the_links_metrics(tmp_path):
    run, file = saved(tmp_path / "run", two_queues()), tmp_path / "figure.svg"
    for options, axis in (
        (["--kind", "series"], "Time (s)"),
        (["--metric", "queue_delay_ms"], "Queueing"),
    ):
        assert cli.invoke("plot", run, "-o", file, *options).status == 0
        assert axis in file.read_text()
