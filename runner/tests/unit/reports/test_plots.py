import csv
import io
from xml.etree import ElementTree

import pytest
from PIL import Image

from quicrig.results.model import CpuProfile, Gaps
from support import cli
from support.comparisons import datapath_runs, itself
from support.runs import measured, result, run_of, saved

TIMES = "\N{MULTIPLICATION SIGN}"


def texts(folder, *arguments):
    done = cli.invoke("plot", *arguments, "-o", folder / "figure.svg")
    assert done.status == 0, done.stderr
    drawing = ElementTree.parse(folder / "figure.svg")
    return [" ".join("".join(text.itertext()).split()) for text in drawing.iterfind(".//{*}text")]


def test_separate_runs_make_one_chart_with_one_named_baseline(tmp_path):
    found = texts(tmp_path, *datapath_runs(tmp_path))
    assert "Ratios are to plain sockets on veth." in " ".join(found)
    assert [text for text in found if TIMES in text] == [
        f"4,000 4.00{TIMES}",
        f"1,500 1.50{TIMES}",
        f"5,000 5.00{TIMES}",
    ]
    assert found.count("DPDK on memif") == 3


@pytest.mark.parametrize("style", ["bars", "boxes"])
def test_a_figure_fits_a_column_in_grey_and_with_fonts_that_publishers_take(tmp_path, style):
    runs = datapath_runs(tmp_path)
    for name in ("a.png", "a.PDF", "b.pdf"):
        assert cli.invoke("plot", *runs, "--style", style, "-o", tmp_path / name).status == 0
    with Image.open(tmp_path / "a.png") as picture:
        assert picture.width == round(3.33 * 300)
        assert all(r == g == b for _, (r, g, b, _) in picture.getcolors())
    document = (tmp_path / "a.PDF").read_bytes()
    assert document == (tmp_path / "b.pdf").read_bytes() and b"/Type3" not in document


def test_each_kind_shows_what_was_recorded_and_a_name_stays_text(tmp_path):
    name = "$x^$<b>"
    collected = {
        "cpu_profiles": {"server": CpuProfile(event="c", categories={"crypto": 1}, samples=9)},
        "gaps": Gaps(source="capture", packets=9, cdf=((0, 0.5), (12, 1))),
    }
    cells = [
        itself(name, 1000, settings={"mtu": "1500"}, **collected),
        itself(name, 2000, settings={"mtu": "9000"}, warnings=["odd"]),
        result(server=name),
        result("failed", "retry", server=name),
    ]
    run = saved(tmp_path / "run", run_of(*cells))
    wanted = {
        "settings": {name, "mtu=9000", f"2,000\N{DAGGER} 2.00{TIMES}"},
        "matrix": {name, "1/2"},
        "matrix -t bulkgoodput": {name, "1,000"},
        "cpu": {name, "Crypto", "server"},
        "spacing": {name, "Share up to it"},
    }
    for kind, words in wanted.items():
        assert words <= set(texts(tmp_path, run, "--kind", *kind.split())), kind


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o x.jpg", "must end in .pdf, .svg or .png"),
        ("--kind cpu -o x.pdf", "no endpoint was profiled"),
        ("--metric goodput -o x.pdf", "Did you mean 'goodput_mbps'"),
        ("-s z -o x.pdf", "unknown server 'z'"),
    ],
)
def test_what_cannot_be_drawn_is_refused(tmp_path, options, message):
    refused = cli.invoke("plot", *datapath_runs(tmp_path), *options.split(), cwd=tmp_path)
    assert refused.status == 2 and message in refused.stderr and not [*tmp_path.glob("x.*")]


def test_the_summary_has_a_row_for_each_cell(tmp_path):
    link = "simple-p2p --delay=15ms --bandwidth=10Mbps"
    cells = [
        itself("a", 1000, warnings=["=odd"]),
        measured([9999], outcome="failed", reason="server exited with 3 (RFC 9000)"),
        result(test="goodput", rates=[9.3], link=link),
        result(test="goodput", rates=[9.3], link=link.replace("10M", "100M"), client="c"),
    ]
    done = cli.invoke("export", "--summary", saved(tmp_path / "run", run_of(*cells)))
    fast, failed, full, idle = csv.DictReader(io.StringIO(done.stdout))
    columns = ("samples", "median", "interval_low", "interval_high", "marks", "warnings")
    assert [fast[name] for name in columns] == [
        "7",
        "1000.0",
        "900.0",
        "1200.0",
        "warning",
        "'=odd",
    ]
    assert [failed[name] for name in ("median", "at_fault", "cause")] == [
        "",
        "server",
        "server exited with 3",
    ]
    assert (full["marks"], idle["marks"]) == ("unverified link-limited", "unverified simulated")
    assert full["interval_low"] == full["confidence"] == ""
