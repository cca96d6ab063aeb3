import json

import pytest

from quicrig.tasks.upstream.grounds import exit_status, on_faithful_link


@pytest.mark.parametrize(
    ("faults", "counts", "folders"),
    [
        ([""], True, ["retry"]),
        (["late", ""], True, ["retry", "retry-unfaithful-1"]),
        (["late", "late"], False, ["retry-unfaithful-1", "retry-unfaithful-2"]),
    ],
)
def test_a_verdict_from_a_link_that_fell_behind_is_repeated_or_dropped(
    tmp_path, faults, counts, folders
):
    left, said, logs = list(faults), [], tmp_path / "retry"

    def attempt():
        (logs / "sim").mkdir(parents=True)
        (logs / "sim/link.json").write_text(json.dumps({"unfaithful": left.pop(0)}))

    assert on_faithful_link(attempt, logs, said.append) == counts
    assert sorted(folder.name for folder in tmp_path.iterdir()) == folders
    assert left == [] and len(said) == faults.count("late")


@pytest.mark.parametrize(
    ("failed_tests", "tests", "measurements", "status"),
    [
        (0, ["succeeded", "unsupported"], [], 0),
        (0, [], ["succeeded"], 0),
        (2, ["unsupported", "unsupported"], [], 2),
        (0, ["succeeded"], ["failed"], 1),
        (0, ["unsupported"], [], 3),
        (0, ["succeeded", ""], [], 3),
        (0, ["succeeded"], [""], 3),
        (0, [], [], 3),
    ],
)
def test_the_exit_status_is_0_only_with_grounds(failed_tests, tests, measurements, status):
    assert exit_status(failed_tests, tests, measurements) == status
