import pytest

from quicrig.planning.known_failures import KnownFailure
from quicrig.reports.compare.comparison import Kind, compare
from quicrig.reports.compare.comparison_report import as_markdown, as_text
from quicrig.results import GOODPUT, Metric
from quicrig.results.model import Outcome, StackInfo
from support.runs import measured, result, run_of

FAST, SLOW = [1000, 1010, 990, 1005, 995], [500, 510, 490, 505, 495]


def between(before, after, **options):
    """Beside a cell that passes in both."""
    cells = ([result(outcome)] if outcome else [] for outcome in (before, after))
    return compare(*(run_of(result(test="retry"), *own) for own in cells), **options)


@pytest.mark.parametrize(
    ("before", "after", "kind", "status"),
    [
        ("passed", "passed", Kind.UNCHANGED, 0),
        ("passed", "failed", Kind.BROKEN, 1),
        ("passed", "unsupported", Kind.BROKEN, 1),
        ("passed", "skipped", Kind.BROKEN, 1),
        ("passed", None, Kind.BROKEN, 1),
        *((before, "error", Kind.ERROR, 3) for before in (*Outcome, None)),
        *(("error", now, Kind.NO_BASE, 3) for now in ("failed", "unsupported", "skipped", None)),
        ("skipped", "failed", Kind.NO_BASE, 3),
        ("skipped", "skipped", Kind.UNCHANGED, 0),
        ("failed", "failed", Kind.UNCHANGED, 0),
        ("unsupported", "failed", Kind.OTHER, 0),
        ("failed", "unsupported", Kind.OTHER, 0),
        ("failed", None, Kind.OTHER, 0),
        ("failed", "passed", Kind.FIXED, 0),
        ("error", "passed", Kind.FIXED, 0),
        (None, "failed", Kind.ADDED, 0),
    ],
)
def test_each_change_of_outcome_is_listed_and_sets_the_status(before, after, kind, status):
    found = between(before, after)
    assert (found.changes[-1].kind, found.exit_status) == (kind, status)
    for text in (as_text(found), as_markdown(found)):
        assert ("handshake" in text) == (kind != Kind.UNCHANGED)
        assert ("No regression" in text) == (status == 0)


@pytest.mark.parametrize(
    ("base", "new", "said"),
    [
        (run_of(), run_of(), "no cell in common"),
        (run_of(result("failed")), run_of(result(test="retry")), "no cell in common"),
        (run_of(result("failed")), run_of(result("failed")), "passes in the new one"),
        (run_of(result("unsupported")), run_of(result("unsupported")), "passes in the new one"),
        (run_of(result()), run_of(result("failed", known_failure="x")), "passes in the new one"),
        (run_of(result()), run_of(result(), planned_cells=3), "lacks 2 of its 3 cells"),
        (run_of(measured([], outcome="error")), run_of(measured(SLOW)), "1 not judged"),
        *(
            (run_of(result(), **part), run_of(result(), result("failed", "retry")), "1 not judged")
            for part in ({"planned_cells": 2}, {"matrix": ["retry, server a, client b"]})
        ),
    ],
)
def test_there_is_no_all_clear_without_grounds(base, new, said):
    found = compare(base, new)
    verdict = as_text(found).splitlines()[-1]
    assert found.exit_status == 3 and verdict.startswith("No verdict") and said in verdict


def test_only_warnings_that_are_new_are_shown():
    base = run_of(result(warnings=["it sent 2.1 times as much"]))
    new = run_of(result(warnings=["it sent 2.95 times as much", "no probe"], flaky=True))
    found = compare(base, new)
    assert as_text(found).splitlines() == [
        "New warnings:",
        "  handshake, server a, client b: no probe",
        "  handshake, server a, client b: it passed only after an attempt that failed",
        "No regression in 1 cell, 1 with new warnings",
    ]
    assert found.exit_status == 0 and "| handshake | a | b | no probe |" in as_markdown(found)
    assert as_text(compare(new, base)) == "No regression in 1 cell\n"


def test_a_known_failure_is_no_regression():
    known = [KnownFailure(test="handshake", reason="their bug")]
    statuses = [
        between("passed", now, known=known).exit_status for now in ("failed", None, "error")
    ]
    assert statuses == [0, 0, 3]
    assert "passes here: their bug" in as_text(between("passed", "passed", known=known))
    assert between("error", "failed", known=known).exit_status == 0
    other = result(test="retry")
    excused = result("failed", known_failure="their bug")
    recorded = compare(run_of(result(), other), run_of(excused, other))
    assert (recorded.exit_status, "passed -> failed (their bug)" in as_text(recorded)) == (0, True)


def test_cells_are_matched_by_what_they_try():
    def kinds(before, after):
        base = run_of(*(measured(FAST, settings=settings) for settings in before))
        new = run_of(*(measured(SLOW, settings=settings) for settings in after))
        return [change.kind for change in compare(base, new).changes]

    how_often = {"repetitions": "10", "precision": "1%", "warmup": "2", "max_repetitions": "20"}
    assert kinds([{}], [how_often]) == [Kind.SLOWER]
    assert kinds([{"gso": "on"}], [{"gso": "off"}]) == [Kind.BROKEN, Kind.ADDED]
    assert kinds([{"seed": "1"}, {"seed": "2"}], [{"seed": "2"}]) == [Kind.BROKEN, Kind.SLOWER]


def test_too_few_samples_pass_only_if_they_show_no_large_loss():
    mean = {"mean_mbps": 9.392, "deviation_mbps": 0.003}
    base = run_of(measured(FAST[:2]), result(test="goodput", average=mean))
    level = compare(base, run_of(measured(FAST), result(test="goodput", rates=[9, 9.1, 9.2])))
    assert as_text(level).endswith("No regression in 2 cells, 2 with a change that is not proven\n")
    assert level.exit_status == 0 and "9,392 kbit/s, a mean" in as_text(level)
    lost = compare(base, run_of(measured(SLOW), result(test="goodput", rates=[9, 9.1, 9.2])))
    assert lost.exit_status == 3 and "-50.2%, it takes 3 samples on each side" in as_text(lost)


def with_gso(state):
    server = {"effective": {"gso": state, "window": state}}
    return measured([], samples=[{"goodput_mbps": rate, "server": server} for rate in FAST])


@pytest.mark.parametrize(
    ("base", "new", "said"),
    [
        (run_of(measured(FAST, link="veth")), run_of(measured(SLOW, link="memif")), "link from"),
        (*(run_of(measured(FAST), host={"cpu": cpu}) for cpu in ("Xeon", "EPYC")), "cpu from"),
        (run_of(with_gso("on")), run_of(with_gso("off")), "server.gso from on to off)"),
    ],
)
def test_figures_from_different_conditions_are_not_judged(base, new, said):
    found = compare(base, new)
    assert (found.changes[0].kind, found.exit_status) == (Kind.UNDECIDED, 3)
    assert "the conditions differ" in as_text(found) and said in as_text(found)


def test_a_simulated_link_is_the_same_on_every_machine():
    def run(rates, cpu):
        samples = [{"goodput_mbps": rate / 110, "clock": "capture"} for rate in rates]
        return run_of(result(test="goodput", samples=samples), host={"cpu": cpu})

    assert compare(run(FAST, "Xeon"), run([800, 801, 802], "EPYC")).exit_status == 1


def paired(factor, metric=GOODPUT, old_outcome="passed", new_outcome="passed"):
    """The machine halves its speed again and again."""

    def cell(server, scale):
        values = [scale * 1000 / (1 + n % 2) * (1 + n % 3 / 200 * (scale != 1)) for n in range(10)]
        samples = [
            {"repetition": n, "goodput_mbps": value, "metrics": {metric.name: value}}
            for n, value in enumerate(values, 1)
        ]
        return measured([], server=server, samples=samples)

    return run_of(
        *(cell("a", factor), cell("a-base", 1), result(server="c")),
        *(result(new_outcome), result(old_outcome, server="a-base")),
        stacks={"a": {}, "a-base": {"baseline_of": "a"}},
        tests={"bulkgoodput": {"abbreviation": "BG", "metrics": [metric]}},
    )


def test_a_run_with_a_baseline_is_judged_by_its_pairs():
    found = compare(None, paired(0.9))
    assert (found.exit_status, len(found.changes)) == (1, 3)
    assert "(-9.6%, 95% interval -10.2% to -9.0%, 10 pairs)" in as_text(found)
    level = compare(None, paired(1.001))
    assert level.exit_status == 0 and "Level with its baseline" in as_text(level)
    # Whatever an earlier run says of the figure.
    assert compare(paired(5), paired(1.001)).exit_status == 0


def test_a_baseline_gives_the_earlier_outcomes_too():
    statuses = [
        compare(None, paired(1, old_outcome=old, new_outcome=new)).exit_status
        for old, new in (("passed", "failed"), ("failed", "failed"), ("error", "failed"))
    ]
    assert statuses == [1, 0, 3]


def test_the_headline_metric_says_which_way_is_worse():
    latency = Metric(name="latency_us", label="Latency", unit="µs", higher_is_better=False)
    found = compare(None, paired(1.2, latency))
    assert (found.exit_status, compare(None, paired(0.8, latency)).exit_status) == (1, 0)
    assert "750 µs, n=10 -> " in as_text(found)


def test_it_says_what_else_changed():
    def run(image_id, cpu, firmware, **more):
        card = {"firmware": firmware}
        hardware = {"crosses_wire": True, "server": card, "client": {}}
        stacks = {"a": {"image_id": "sha256:same"}, "b": {"image_id": image_id}}
        cell = measured(FAST, hardware=hardware)
        return run_of(cell, stacks=stacks, host={"cpu": cpu, "cores": 2}, profile="lab", **more)

    base = run("sha256:old", "Xeon", "4.1")
    assert compare(base, base).notes == ()
    assert compare(base, run("sha256:new", "EPYC", "4.2", profile_values={"mtu": 9000})).notes == (
        "the image of b changed: sha256:old to sha256:new",
        "the conditions changed: mtu from the default to 9000",
        "the hardware changed: cpu from Xeon to EPYC; server.firmware from 4.1 to 4.2",
    )
    guided = {"b": StackInfo(image_id="sha256:new", is_profile_guided=True)}
    assert compare(base, base.model_copy(update={"stacks": guided})).notes == (
        "the image of b changed: sha256:old to sha256:new; a plain build to a profile-guided build",
    )
    moved = run_of(measured(FAST, host={"cpu": "EPYC"}), host=base.host, profile="lab")
    assert compare(base, moved).notes == ("the hardware changed: cpu from Xeon to EPYC",)


def test_the_markdown_names_each_regression_and_keeps_text_as_text():
    base = run_of(measured(FAST), result(server="a|b"))
    new = run_of(measured(SLOW), result("failed", server="a|b", reason="<img> [x](y) @all\n# h"))
    lines = as_markdown(compare(base, new)).splitlines()
    assert lines[0] == "## 2 regressions in 2 cells"
    assert (
        r"| handshake | a\|b | b | passed | failed | \<img\> \[x\](y) @&#8288;all\\n\# h |" in lines
    )
    assert lines[-1].startswith(
        "| bulkgoodput | a | b | 1,000 Mbit/s, n=5 | 500 Mbit/s, n=5 | -50.0%"
    )


def test_the_markdown_fits_a_comment():
    def run(outcome):
        return run_of(
            *(result(outcome, server=f"s{n}", reason="server " + "x" * 999) for n in range(2000))
        )

    text = as_markdown(compare(run("passed"), run("failed")))
    assert len(text) < 65_536 and "(2000)" in text and "more, which" in text
