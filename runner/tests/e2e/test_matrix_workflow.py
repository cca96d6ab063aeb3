"""The job of matrix.yml that publishes, on recorded runs."""

import shutil
import sys
from pathlib import Path

import pytest

from support.github import Runner
from support.released import RELEASED
from support.runs import result, run_of, saved
from support.sites import copied_logs, listed_runs


@pytest.fixture
def runner(tmp_path):
    runner = Runner(tmp_path, Path(sys.executable).parent, installs=False)
    shutil.copytree(RELEASED / "run", runner.artifacts / "run-throughput")
    return runner


def test_a_single_part_is_published_and_the_next_publication_adds_to_it(runner, tmp_path):
    site = runner.artifacts / "pages"
    runner.job("publish", tmp_path / "first", {})
    [first], logs = listed_runs(site), copied_logs(site)
    assert first["outcomes"] == {"passed": 2, "unsupported": 1, "error": 1}
    assert "otter_otter/handshake/server/keys.log" in logs

    shutil.rmtree(runner.artifacts)
    for client in "bc":
        run = run_of(result(client=client), id=client, start_time=2e9)
        saved(runner.artifacts / f"run-shard-{client}", run)
    runner.job("publish", tmp_path / "second", {})
    kept, second = listed_runs(site)
    assert (kept, copied_logs(site), second["outcomes"]) == (first, logs, {"passed": 2})


def test_nothing_is_published_if_the_earlier_site_is_out_of_reach(runner, tmp_path):
    shutil.rmtree(runner.origin)
    with pytest.raises(AssertionError, match=r"origin\.git"):
        runner.job("publish", tmp_path / "job", {})
    assert not (runner.artifacts / "pages").exists()
