"""Cells with one cause stand together, and count against the side at fault."""

import pytest

from quicrig.reports.site import write_site
from quicrig.results.causes import by_cause, cause_of
from quicrig.results.model import Cause
from support import cli
from support.runs import result, run_of, saved

TESTS = ("handshake", "transfer", "retry")


def crashed(test, server="a", client="b"):
    summary = 'server crashed, and said "panic: no keys"'
    reason = f"{summary} (right capture, frame {len(test)}); client did not finish within 60 s"
    cause = Cause(side="server", summary=summary)
    return result("failed", test, server, client, reason=reason, cause=cause)


@pytest.mark.parametrize(
    ("reason", "side"),
    [
        ("server sent 8,352 bytes after receiving 2,400 (right capture, frames 2-9)", "server"),
        ("client's Initial packets do not decrypt", "client"),
        ("server exited with 139", "server"),
        ("client exited with 139, after a crash (SIGSEGV)", "client"),
        ("client did not finish within 60 s", None),
        ("client exited with 1; its last output: timeout", None),
        ("client did not download 1 of 1 requested file", None),
        ("server closed with transport error 0xa", None),
        ("", None),
    ],
)
def test_a_reason_without_a_diagnosis_names_a_side_only_if_it_is_no_symptom(reason, side):
    assert cause_of(result("failed", reason=reason)).side == side


def test_figures_make_no_other_cause_but_another_culprit_or_error_code_does():
    def closed(code, frame, server="a"):
        reason = f"server sent {frame},000 bytes and 0x{code} (left capture, frame {frame})"
        return result("failed", server=server, reason=reason)

    cells = [closed(3, 1), closed(3, 22), closed(4, 1), closed(3, 1, "other")]
    assert by_cause(cells) == [cells[:2], [cells[2]], [cells[3]]]


def test_the_terminal_and_the_comment_tell_a_cause_once(tmp_path):
    base = saved(tmp_path / "base", run_of(*(result(test=test) for test in TESTS)))
    new = saved(tmp_path / "new", run_of(*map(crashed, TESTS)))
    others = "and 2 more with this cause: transfer, retry, server a, client b"
    merged = cli.invoke("merge", new, "-l", tmp_path / "merged").stdout
    compared = cli.invoke("compare", base, new).stdout
    comment = cli.invoke("compare", base, new, "--markdown").stdout
    assert [text.count("no keys") for text in (merged, compared, comment)] == [1, 1, 1]
    assert others in merged and others in compared
    assert (
        "| handshake, transfer, retry | a | b | passed | failed | 3 cells with one cause" in comment
    )


def test_a_badge_does_not_count_a_peers_crash(tmp_path):
    run = run_of(result(server="c"), *map(crashed, TESTS))
    write_site([saved(tmp_path / "run", run)], tmp_path / "site")
    assert "b: 1 of 1 passed, 3 failed by a peer" in (tmp_path / "site/badges/b.svg").read_text()
    assert "a: 0 of 3 passed<" in (tmp_path / "site/badges/a.svg").read_text()
