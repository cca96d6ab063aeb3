"""Tables, plots and the gate, for figures that are better when they are lower."""

import pytest

from quicrig.reports.datapaths import datapath_charts
from quicrig.reports.figures import figure_tables
from quicrig.reports.plots.panels import Kind, Request, panels_for
from quicrig.reports.shown import shown_cells
from support import cli
from support.latencies import latency_run, timed, under_load
from support.runs import saved


def test_a_table_has_the_tail_and_the_cost_of_a_request():
    [(title, (headings, row))] = figure_tables(latency_run(timed("a", 40)))
    assert title == "Median latency in µs, and the cost to server / client"
    expected = {
        "median": "40",
        "p99 µs": "200",
        "requests/s": "1,000",
        "CPU µs/request": "2.50 / -",
    }
    assert expected.items() <= dict(zip(headings, row, strict=True)).items()


def test_a_sweep_of_the_load_is_drawn_with_its_links_side_by_side():
    kind, [panel] = panels_for(under_load(), Request(metric="latency_p99_us"))
    assert kind is Kind.LOAD and panel.content.curves == {
        "a, veth": [(1000, 200), (50_000, 45_000)],
        "a-dpdk, memif": [(1000, 50), (50_000, 50)],
    }


def test_a_distribution_keeps_the_unanswered_requests():
    _, [panel] = panels_for(under_load(), Request(Kind.LATENCY))
    assert panel.content.curves["a, load=1000, veth"] == [(40, 1), (400, 0.01)]
    assert panel.content.curves["a, load=50000, veth"] == [(9000, 1), (90_000, 0.505)]


@pytest.mark.parametrize(("kind", "axis"), [("load", "Offered load"), ("latency", "took so long")])
def test_both_are_drawn(tmp_path, kind, axis):
    runs = [saved(tmp_path / run.profile, run) for run in under_load()]
    assert cli.invoke("plot", *runs, "--kind", kind, "-o", tmp_path / "a.svg").status == 0
    assert axis in (tmp_path / "a.svg").read_text()


def test_busy_polling_is_a_way_between_sockets_and_bypass():
    cells = timed("a", 40, busy_poll="off"), timed("a", 20, busy_poll="on"), timed("a-dpdk", 10)
    [chart] = datapath_charts(shown_cells(latency_run(*cells)))
    labels = ["Sockets on veth", "Sockets, busy polling on veth", "DPDK on veth"]
    assert [bar.label for bar in chart.stacks["a"]] == labels and chart.baseline == labels[0]


@pytest.mark.parametrize(("before_us", "after_us", "status"), [(40, 400, 1), (400, 40, 0)])
def test_the_gate_takes_a_longer_latency_for_the_regression(tmp_path, before_us, after_us, status):
    base, new = (
        saved(tmp_path / str(us), latency_run(timed("a", us))) for us in (before_us, after_us)
    )
    assert cli.invoke("compare", base, new).status == status
