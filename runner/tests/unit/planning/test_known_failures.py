import pytest

from quicrig.basics.errors import UsageError
from quicrig.planning.known_failures import load_known_failures, marked, stale_entries
from quicrig.results.summary import run_status
from support.runs import result, run_of

LISTED = """\
format: 1
failures:
  - server: a, quiche*
    test: [ecn, handshake]
    reason: not yet
  - client: "[x]"
    test: bulkgoodput
    settings: {size: 1GiB, gso: on}
    reason: stalls
"""


def known(tmp_path, text=LISTED, encoding="utf-8"):
    (tmp_path / "known.yaml").write_bytes(text.encode(encoding))
    return load_known_failures(tmp_path / "known.yaml")


@pytest.mark.parametrize(
    ("cell", "excuse", "status"),
    [
        (result("failed"), "not yet", 0),
        (result("failed", server="Quiche-dpdk", test="ecn"), "not yet", 0),
        (result("failed", server="ab"), "", 1),
        (result("failed", test="handshakeloss"), "", 1),
        (result("error"), "", 3),
        (result("passed"), "", 0),
        (result("failed", "bulkgoodput", client="[x]", settings={"gso": "on"}), "", 1),
        (
            result("failed", "bulkgoodput", client="[x]", settings={"gso": "on", "size": "1GiB"}),
            "stalls",
            0,
        ),
    ],
)
def test_a_listed_failure_keeps_its_outcome_and_does_not_count(tmp_path, cell, excuse, status):
    after = marked(cell, known(tmp_path))
    assert (after.outcome, after.known_failure) == (cell.outcome, excuse)
    assert run_status(run_of(after, result(test="retry"))) == status
    assert (run_status(run_of(after)) == 0) == (cell.outcome == "passed")


def test_an_entry_that_passes_is_pointed_out(tmp_path):
    entries = known(tmp_path)
    assert [*stale_entries([result()], entries)] == [
        "a known failure of ecn, handshake passes here: not yet"
    ]
    assert [*stale_entries([result(), result("failed", "ecn")], entries)] == []


def test_an_entry_can_be_tied_to_a_reason_and_may_come_and_go(tmp_path):
    entries = known(
        tmp_path, LISTED.replace("yet\n", "yet\n    when: with [12]$\n    sometimes: true\n")
    )
    cells = [result("failed", reason=f"client exited with {status}") for status in (1, 139)]
    assert [marked(cell, entries).known_failure for cell in cells] == ["not yet", ""]
    assert [*stale_entries([result()], entries)] == []


def test_the_list_reads_the_same_however_it_was_saved(tmp_path):
    typed = LISTED.replace("\n", "\r\n").replace("ecn", "ECN").replace("1GiB", "1024 mib")
    assert known(tmp_path, typed.replace(": on", ": On"), "utf-8-sig") == known(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("server", "sever", "known.yaml:3: failures.0.sever: unknown key. Did you mean 'server'?"),
        ("    reason: stalls\n", "", "known.yaml:6: failures.1.reason: this key is missing"),
        ("gso: on", "gso: of", "known.yaml:8: failures.1.settings.gso: 'of': no such value"),
        ("[ecn, handshake]", "[]", "expected a name"),
        ("yet\n", "yet\n    when: (\n", "known.yaml:6: failures.0.when: Input should be a valid"),
        ("format: 1", "format: 2", "reads format 1, not 2"),
    ],
)
def test_a_mistake_in_the_list_is_located(tmp_path, old, new, message):
    with pytest.raises(UsageError) as raised:
        known(tmp_path, LISTED.replace(old, new))
    assert message in str(raised.value)
