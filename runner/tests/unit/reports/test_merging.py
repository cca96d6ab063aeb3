import pytest

from quicrig.basics.errors import UsageError
from quicrig.reports.convert.derived_runs import write_run
from quicrig.reports.convert.merging import merge
from quicrig.results.keys import key_name, key_of
from quicrig.results.model import HostInfo, Selection, load_run
from support.cli import invoke
from support.runs import measured, result, run_of, saved

CELLS = [
    *(result("failed", client=c, reason="server exited with 3") for c in "bc"),
    result(test="retry"),
]
XEON, EPYC = HostInfo(cpu="Xeon"), HostInfo(cpu="EPYC")


def shard(index, **fields):
    matrix = [key_name(key_of(cell)) for cell in CELLS]
    selection = Selection(shard=f"{index}/3")
    return run_of(CELLS[index - 1], matrix=matrix, selection=selection, planned_cells=1, **fields)


def test_shards_join_in_the_order_of_the_matrix():
    parts = {f"p{n}": shard(n, host=XEON, start_time=n, end_time=10 * n) for n in (3, 1, 2)}
    merged = merge(parts)
    run = merged.run
    assert (merged.problems, [*run.cells], run.planned_cells) == ((), CELLS, 3)
    assert (run.host, run.start_time, run.end_time, run.selection) == (XEON, 1, 30, None)
    assert run.notes == ("handshake: server a fails with every peer",)


def test_what_is_missing_is_named_and_can_be_added_later():
    merged = merge({"p1": shard(1), "p3": shard(3)})
    assert merged.problems == ("missing: shard 2/3", "missing: handshake, server a, client c")
    assert set(merged.problems) <= set(merged.run.notes) and merged.run.planned_cells == 3
    completed = merge({"merged": merged.run, "p2": shard(2)})
    assert (completed.problems, [*completed.run.cells]) == ((), CELLS)
    assert not any("missing" in note for note in completed.run.notes)
    cut_short = merge({"cut": run_of(result(), planned_cells=5)})
    assert cut_short.problems == ("missing: 4 cells that cut planned",)


def test_a_duplicate_is_named_and_neither_pooled_nor_hidden():
    merged = merge(
        {
            "x": run_of(measured([1, 2]), result(), host=XEON),
            "y": run_of(measured([8, 9]), result("failed"), host=EPYC),
        }
    )
    bulk, handshake = merged.run.cells
    assert ([s.goodput_mbps for s in bulk.samples], bulk.host) == ([1, 2], XEON)
    assert (handshake.outcome, handshake.host) == ("failed", EPYC)
    assert merged.problems == (
        "duplicate: bulkgoodput, server a, client b is in x and y; kept x's. "
        "--pool keeps the samples of all",
        "duplicate: handshake, server a, client b is in x and y; kept y's",
    )


def test_each_figure_keeps_its_hardware():
    first = run_of(measured([1]), host=XEON, tcp_ceiling_mbps=5)
    second = run_of(measured([2], client="c"), host=EPYC, tcp_ceiling_mbps=5)
    run = merge({"x": first, "y": second}).run
    assert ([c.host for c in run.cells], run.host) == ([XEON, EPYC], HostInfo())
    assert run.tcp_ceiling_mbps is None and "different hardware" in run.notes[0]

    run = merge({"x": first, "y": run_of(result(), host=EPYC)}).run
    assert ([c.host for c in run.cells], run.host, run.notes) == ([None, EPYC], XEON, ())

    with pytest.raises(UsageError, match=r"different conditions.*profile from none to lab"):
        merge({"x": first, "y": second.model_copy(update={"profile": "lab"})})


def test_images_that_differ_are_pointed_out():
    ids = {1: "", 2: "sha256:1", 3: "sha256:2"}
    run = merge({f"p{n}": shard(n, stacks={"a": {"image_id": ids[n]}}) for n in ids}).run
    assert run.stacks["a"].image_id == "sha256:1"
    assert "a had another image than the recorded one in p3" in run.notes


def part_with_log(directory, size, logs="a_b/bulkgoodput/1"):
    attempt = {"outcome": "passed", "logs": logs, "files": ["output.txt"]}
    saved(directory, run_of(measured([1], settings={"size": size}, attempts=[attempt])))
    (directory / logs).mkdir(parents=True)
    (directory / logs / "output.txt").write_text(size)
    return directory


def test_logs_follow_their_cells_even_from_folders_of_one_name(tmp_path):
    parts = [part_with_log(tmp_path / size, size) for size in ("1GiB", "2GiB")]
    assert invoke("merge", *parts, "-l", tmp_path / "whole").status == 0
    cells = load_run(tmp_path / "whole").cells
    texts = [(tmp_path / "whole" / c.attempts[0].logs / "output.txt").read_text() for c in cells]
    assert texts == ["1GiB", "2GiB"]


def test_nothing_outside_a_part_is_copied(tmp_path):
    escaping = part_with_log(tmp_path / "escaping", "1GiB", logs="../private")
    linking = part_with_log(tmp_path / "linking", "2GiB")
    (linking / "a_b/bulkgoodput/1/link").symlink_to(tmp_path / "private/output.txt")
    merged = merge({str(part): load_run(part) for part in (escaping, linking)})
    omitted = write_run(merged.run, tmp_path / "out/whole", merged.folders)
    assert [line.rpartition(": ")[2] for line in omitted] == [
        "outside the run's folder",
        "not a regular file",
    ]
    copies = (path.name for path in (tmp_path / "out").rglob("*") if not path.is_dir())
    assert sorted(copies) == ["junit.xml", "output.txt", "result.json", "run.json"]


def test_an_incomplete_merge_is_written_and_exits_with_1(tmp_path):
    finished = invoke("merge", saved(tmp_path / "p1", shard(1)), "-l", tmp_path / "whole")
    assert (finished.status, len(load_run(tmp_path / "whole").cells)) == (1, 1)
    assert "missing: retry, server a, client b" in finished.stderr


@pytest.mark.parametrize(
    ("outcomes", "status"),
    [("passed failed", 0), ("passed error", 3), ("unsupported skipped", 3), ("failed failed", 3)],
)
def test_a_whole_merge_needs_a_pass_and_no_error(outcomes, status):
    parts = {f"p{n}": run_of(result(o, client=f"c{n}")) for n, o in enumerate(outcomes.split())}
    assert merge(parts).exit_status == status
