"""From exit codes to a cell's outcome, and from cells to the run's."""

import io

import pytest
from rich.console import Console

from quicrig.lanes.container import MAX_CONSOLE_BYTES
from quicrig.lanes.container import Console as Output
from quicrig.reports.tables import print_run
from quicrig.results import model
from quicrig.results.model import Attempt, CellResult, Outcome, Run, Sample
from quicrig.results.summary import notes, run_status, upstream_result
from quicrig.running.judge import Ending, judge_endings, with_endings
from quicrig.running.tally import Tally
from quicrig.testcase import Verdict
from support.cells import one_cell


@pytest.mark.parametrize(
    ("server", "client", "outcome"),
    [
        (Ending(), Ending(0), None),
        (Ending(0), Ending(0), None),
        (Ending(0), Ending(1), "failed"),
        (Ending(139), Ending(), "failed"),
        (Ending(), Ending(), "failed"),
        (Ending(), Ending(127, "exit status 127"), "unsupported"),
        (Ending(1), Ending(127), "unsupported"),
        (Ending(), Ending(127, "/run.sh: line 3: x: command not found\r\n"), "failed"),
        (Ending(), Ending(127, "sh: 1: x: not found\n\x1b[0m"), "failed"),
        (Ending(), Ending(127, "bash: ./x: No such file or directory"), "failed"),
        (Ending(), Ending(127, "ethtool: not found\nunknown test"), "unsupported"),
        (Ending(), Ending(127, "x: not found\n+ exit 127"), "failed"),
        (Ending(), Ending(127, "x: not found\n+ case z in\n+ exit 127"), "unsupported"),
        (Ending(), Ending(127, "x: symbol lookup error: x: undefined symbol: y"), "failed"),
        (Ending(), Ending(127, logs={"a": "", "b": "line 3: x: command not found\n"}), "failed"),
        (Ending(), Ending(127, "unsupported test", logs={"a": "x: not found"}), "unsupported"),
        (Ending(ran_out_of_memory=True), Ending(0), "failed"),
        (Ending(), Ending(0, was_refused_a_process=True), "failed"),
        (Ending(69), Ending(), "error"),
    ],
)
def test_endings(server, client, outcome):
    verdict = judge_endings(
        one_cell(test="handshake"), {"server": server, "client": client}, True, 1
    )
    assert (verdict and verdict.outcome) == outcome


def test_a_clients_error_counts_even_if_the_server_exits_well():
    """Upstream would go on to the check."""
    endings = {"server": Ending(0), "client": Ending(1, "oops")}
    verdict = judge_endings(one_cell(test="handshake"), endings, True, 60)
    assert verdict == Verdict(Outcome.FAILED, "client exited with 1; its last output: oops")


def negotiated(client, server=None, checked=None):
    endings = {"server": server or Ending(stopped_status=143), "client": client}
    settled = judge_endings(one_cell(test="versionnegotiation"), endings, True, 60)
    return settled or with_endings(checked or Verdict(), endings, 60)


@pytest.mark.parametrize(
    ("client", "reason"),
    [
        (Ending(0), ""),
        (Ending(1, "Traceback (most recent call last):\nConnectionError"), ""),
        (Ending(255), ""),
        (Ending(139), "client exited with 139, after a crash (SIGSEGV)"),
        (Ending(134), "client exited with 134, after a crash (SIGABRT)"),
        (Ending(101), "client exited with 101, after a crash (a panic)"),
        (Ending(2, "panic: nil map\n\ngoroutine 1"), "client exited with 2, after a crash (panic"),
        (Ending(0, "run.sh: line 9: 17 Segmentation fault"), "client exited with 0, after a crash"),
        (Ending(137, ran_out_of_memory=True), "client passed its limit of 2GiB of memory"),
        (Ending(stopped_status=137), "client did not finish within 60 s"),
    ],
)
def test_a_client_that_may_fail_may_neither_crash_nor_hang(client, reason):
    verdict = negotiated(client)
    assert verdict.outcome == ("failed" if reason else "passed")
    assert verdict.reason.startswith(reason) and not verdict.warnings


def test_a_client_is_not_blamed_for_waiting_on_a_faulty_server():
    checked = Verdict(Outcome.FAILED, "server sent no Version Negotiation")
    assert negotiated(Ending(), checked=checked) == checked


@pytest.mark.parametrize(
    ("server", "outcome", "said"),
    [
        (Ending(139), "failed", "server exited with 139"),
        (Ending(stopped_status=139), "passed", "server crashed (SIGSEGV) when it was stopped"),
        (Ending(output="worker process 7 exited on signal 11"), "passed", "showed a crash"),
    ],
)
def test_a_server_that_crashes_has_no_clean_pass(server, outcome, said):
    verdict = negotiated(Ending(0), server)
    assert verdict.outcome == outcome
    assert said in verdict.reason + "".join(verdict.warnings)


def test_a_warning_stands_once_although_its_figure_varies():
    tally = Tally(one_cell(), retries=0)
    for warnings in (("wrote 3.5 MiB", "frame 1", "frame 2"), ("wrote 1,024.0 MiB", "other")):
        tally.add(Attempt(outcome="passed"), Verdict(warnings=warnings))
    assert tally.result().warnings == ("wrote 3.5 MiB", "frame 1", "frame 2", "other")


def test_a_flooded_console_keeps_its_start_and_its_end():
    output = Output()
    for piece in (b"first", *[b"x" * 65536] * 100, b"last"):
        output.add(piece)
    text = output.text()
    assert text.startswith("first") and text.endswith("last") and "left out" in text
    assert len(text) < MAX_CONSOLE_BYTES + 100


def after(cell, *outcomes, retries=0):
    """Takes the next trial for each outcome. Returns the result and the trials still left."""
    tally = Tally(cell, retries)
    for word in outcomes:
        trial = tally.trials_left()[0]
        outcome = Outcome.ERROR if word == "unfaithful" else Outcome(word)
        attempt = Attempt(
            outcome=outcome, repetition=trial.repetition, unfaithful=word == "unfaithful"
        )
        tally.add(attempt, Verdict(outcome, sample=Sample(goodput_mbps=1)))
    return tally.result(), tally.trials_left()


def test_a_retry_gets_a_new_seed_and_folder_and_makes_the_cell_flaky():
    cell = one_cell(test="handshake", settings=["seed=7"])
    (first,), (second,) = after(cell)[1], after(cell, "failed", retries=1)[1]
    assert first.seed(1) == 7 != second.seed(1)
    assert second.folder == "quiche_quiche/handshake/retry-1"
    result, left = after(cell, "failed", "passed", retries=1)
    assert (result.outcome, result.flaky, left) == ("passed", True, [])
    assert (
        after(cell, "failed", "failed", retries=1)[1]
        == after(cell, "unsupported", retries=1)[1]
        == []
    )


def test_an_unfaithful_attempt_is_repeated_alone_once():
    cell = one_cell(test="handshake")
    assert after(cell, "unfaithful")[1][0].needs_quiet
    assert not after(cell, "unfaithful", "passed")[0].flaky
    result, left = after(cell, "unfaithful", "unfaithful")
    assert (result.outcome, left) == ("error", [])


def test_a_failed_repetition_ends_a_measurement_and_keeps_the_earlier_samples():
    result, left = after(one_cell(), "passed", "passed", "failed")
    assert (result.outcome, len(result.samples), left) == ("failed", 2, [])


def cell(outcome, server="a", client="x", test="handshake", **more):
    return CellResult(server=server, client=client, test=test, outcome=outcome, **more)


@pytest.mark.parametrize(
    ("outcomes", "status"),
    [
        ("passed skipped", 0),
        ("passed unsupported", 0),
        ("unsupported", 3),
        ("unsupported skipped", 3),
        ("failed unsupported", 1),
        ("skipped", 3),
        ("", 3),
        ("passed failed", 1),
        ("failed error", 3),
    ],
)
def test_the_worst_outcome_gives_the_exit_status(outcomes, status):
    assert run_status(run_of(*map(cell, outcomes.split()))) == status


def test_a_run_that_lacks_cells_is_no_success():
    run = run_of(cell("passed"))
    for gap in ({"planned_cells": 2}, {"unfinished": (cell("passed", "b"),)}):
        assert run_status(run.model_copy(update=gap)) == 3


def test_a_peer_that_declines_a_test_counts_neither_for_nor_against_a_stack():
    failed = [cell("failed", "a", client, reason="server sent no Retry") for client in "xy"]
    declined = [cell("unsupported", server, "z") for server in "ab"]
    assert notes([failed[0], *declined]) == ()
    assert notes([*failed, *declined]) == (
        "handshake: server a fails with every peer that was judged, 2 of 3",
    )


def test_failing_with_every_peer_is_noted():
    cells = [
        cell("failed", "a"),
        cell("failed", "b"),
        cell("passed", "a", "y"),
        cell("passed", "b", "y"),
    ]
    assert notes(cells) == ("handshake: client x fails with every peer",)


@pytest.mark.parametrize("reason", ["server sent no Retry", "client did not finish within 60 s"])
def test_a_client_is_not_blamed_for_what_all_servers_may_lack(reason):
    assert notes([cell("failed", server, reason=reason) for server in "abc"]) == ()


def run_of(*cells, servers=("a", "b"), clients=("x", "y")):
    tests = {
        "handshake": model.TestInfo(abbreviation="H"),
        "goodput": model.TestInfo(abbreviation="G", is_measurement=True),
    }
    return Run(servers=servers, clients=clients, tests=tests, cells=cells)


def test_upstreams_result_is_client_major():
    samples = [Sample(goodput_mbps=rate, clock="capture") for rate in (9.39, 9.41)]
    run = run_of(
        cell("passed", "b"),
        cell("error", "a", "y"),
        cell("passed", "b", test="goodput", samples=samples),
    )
    result = upstream_result(run, "logs")
    assert [row[0]["result"] for row in result["results"]] == [None, "succeeded", "failed", None]
    measured = {
        "abbr": "G",
        "name": "goodput",
        "result": "succeeded",
        "details": "9400 (± 14) kbps",
    }
    assert result["measurements"] == [[], [measured], [], []]


@pytest.mark.parametrize(
    ("as_markdown", "shown"), [(False, "[red]a|<b>\\x1b"), (True, r"\[red\]a\|\<b\>\\x1b")]
)
def test_a_name_stays_text_in_a_table(as_markdown, shown):
    name, output = "[red]a|<b>\x1b", io.StringIO()
    print_run(
        run_of(cell("failed", name), servers=[name]), Console(file=output, width=200), as_markdown
    )
    assert output.getvalue().count(shown) == 2
