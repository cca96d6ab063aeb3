"""What `make` does to demo/. A stand-in records the runs, and the real `report` writes the site."""

import json
import shutil
import subprocess
import sys

import pytest

from quicrig.basics import resources
from quicrig.reports.site import write_site
from support.runs import result, run_of, saved

STAND_IN = f"""#!/bin/bash
[ "$1" = run ] || exec {sys.executable} -m quicrig "$@"
folder=${{*: -1}}
mkdir -p demo && mkdir "$folder" || exit 2
sed "s/RUN-ID/$$/" made-up/run.json > "$folder/run.json"
exit "${{RUN_STATUS:-0}}"
"""


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / "runner").mkdir()
    for name in ("Makefile", "runner/demo.py"):
        shutil.copy(resources.ROOT / name, tmp_path / name)
    saved(tmp_path / "made-up", run_of(result(), id="RUN-ID"))
    programs = tmp_path / ".venv/bin"
    programs.mkdir(parents=True)
    (programs / "python").symlink_to(sys.executable)
    (programs / "quicrig").write_text(STAND_IN)
    (programs / "quicrig").chmod(0o755)
    return tmp_path


def make(checkout, *variables):
    command = ["env", "--unset=MAKEFLAGS", "make", "--assume-old=base", *variables]
    return subprocess.run(command, cwd=checkout, capture_output=True).returncode


def shown(folder):
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))


def runs_in_site(checkout):
    runs = json.loads((checkout / "demo/site/quicrig-site.json").read_text())["runs"]
    return {run["key"] for run in runs}


def test_it_replaces_its_own_runs_and_site_and_nothing_else(checkout):
    demo = checkout / "demo"
    assert make(checkout) == 0
    first = runs_in_site(checkout)
    mine = saved(demo / "mine", run_of(result())) / "run.json"
    assert make(checkout) == 0
    assert mine.exists()
    assert shown(demo) == ["interop", "memif", "mine", "offloads", "plain", "site"]
    assert len(runs_in_site(checkout)) == 4
    assert first.isdisjoint(runs_in_site(checkout))


def test_what_the_user_put_into_its_runs_and_site_stays(checkout):
    demo = checkout / "demo"
    users_run = saved(demo / "plain", run_of(result(), id="mine")) / "run.json"
    assert make(checkout) == 0
    before = runs_in_site(checkout)
    write_site([demo / "plain"], demo / "site")
    [reported] = runs_in_site(checkout) - before
    (demo / "interop/notes.txt").write_text("mine")
    for _ in range(2):
        assert make(checkout) == 0
        assert reported in runs_in_site(checkout)
    assert json.loads(users_run.read_text())["id"] == "mine"
    assert shown(demo / "interop") == ["notes.txt", "run.json"]
    assert shown(demo) == ["interop", "interop-2", "memif", "offloads", "plain", "plain-2", "site"]


def test_a_failed_run_ends_the_demo_and_is_replaced_by_the_next(checkout):
    assert make(checkout, "RUN_STATUS=1") != 0
    assert shown(checkout / "demo") == ["interop"]
    assert make(checkout) == 0
    assert shown(checkout / "demo") == ["interop", "memif", "offloads", "plain", "site"]
