"""No faulty endpoint of the gallery passes, and the same endpoint without a fault does.

`make test-gallery` runs every case, and not only those that are marked for CI.
"""

import pytest

from e2e.gallery import harness
from e2e.gallery.cases import CASES, TESTS
from e2e.gallery.labels import STALLS, UNDECIDABLE, sides_of
from support.stacks import IS_FULL

CHOSEN = [case for case in CASES if IS_FULL or case.is_in_ci]
# The endpoints are Python, and more lanes than this would starve the simulators on two cores.
JOBS = 3


@pytest.fixture(scope="module")
def built(image):
    harness.build(image("base"))


@pytest.fixture(scope="module")
def cells(built, request, tmp_path_factory):
    """One run of the cases that pytest selected, so that `-k` saves time."""
    selected = [
        item.callspec.params["case"]
        for item in request.session.items
        if item.module is request.module and "case" in item.fixturenames
    ]
    wanted = [(case.endpoint, case.test) for case in selected]
    return harness.run(wanted, tmp_path_factory.mktemp("gallery"), JOBS)


@pytest.mark.parametrize("case", CHOSEN, ids=lambda case: f"{case.test}-{case.endpoint}")
def test_verdict(case, cells):
    cell = cells[case.endpoint, case.test]
    assert cell["outcome"] == case.outcome, cell["reason"]
    assert case.reason in cell["reason"]
    if case.outcome == "failed":
        side = cell["cause"]["side"]
        assert side in ({None} if case.endpoint in UNDECIDABLE else sides_of(case.endpoint))
        assert cell["reason"].startswith(side or "cannot tell")


def test_every_test_has_a_fault_and_a_pass():
    for outcome in ("failed", "passed"):
        assert {case.test for case in CASES if case.outcome == outcome} == set(TESTS)


def test_every_fault_has_a_case(built):
    assert {case.endpoint for case in CASES} | STALLS.keys() == {
        harness.CORRECT,
        *harness.known_faults(),
    }
