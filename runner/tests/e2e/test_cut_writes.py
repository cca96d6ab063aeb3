"""A kill or a full disk at any write leaves the earlier state or the new one."""

import itertools
import shutil

import pytest

from quicrig.results.model import load_run
from support import cli
from support.cut_writes import FAULTS, cut_at
from support.inputs import INPUTS
from support.released import RELEASED
from support.runs import measured, result, run_of, saved
from support.sites import listed_runs
from support.stacks import IS_FULL


def files_in(folder, with_drafts=False):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    kept = (path for path in paths if with_drafts or ".quicrig-" not in str(path))
    return {path.as_posix(): (folder / path).read_bytes() for path in kept}


def each_cut(start, line, fault, stride=1):
    """Yields a copy of the folder `start` after each cut. The command is then repeated in it."""
    work = start.with_name("work")

    def fresh():
        shutil.rmtree(work, ignore_errors=True)
        return shutil.copytree(start, work, symlinks=True)

    assert cli.invoke(*line.split(), cwd=fresh()).status == 0
    old, new = files_in(start), files_in(work, with_drafts=True)
    for number in itertools.count(1, stride):
        if (status := cut_at(number, fault, line, fresh())) is None:
            assert number > 1
            return
        assert status != 0 or files_in(work) == new
        yield work, old, new
        again = cli.invoke(*line.split(), cwd=work)
        assert again.status == 0, (number, again.stderr)
        assert files_in(work, with_drafts=True) == new, number


def with_logs(folder, client, **fields):
    attempts = [{"outcome": "passed", "logs": f"a_{client}", "files": ["keys.log"]}]
    cells = result(client=client, attempts=attempts), measured([1, 2], client=client)
    saved(folder, run_of(*cells, id=client, **fields))
    (folder / f"a_{client}").mkdir()
    (folder / f"a_{client}/keys.log").write_text(f"secret of {client}")


@pytest.fixture
def start(tmp_path):
    folder = tmp_path / "start"
    for time, client in enumerate("xy"):
        with_logs(folder / client, client, start_time=time + 1)
    shutil.copy(INPUTS / "tum-clean.json", folder)
    (folder / "samples.csv").write_text("the earlier export\n")
    return folder


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(
    "line", ["export x y -o samples.csv", "import tum-clean.json -l new", "merge x y -l new"]
)
def test_an_output_appears_whole_or_not_at_all(start, line, fault):
    for work, old, new in each_cut(start, line, fault):
        assert files_in(work) in (old, new)


@pytest.mark.parametrize("fault", FAULTS if IS_FULL else ["kill", "full within"])
@pytest.mark.parametrize("is_released", [False, True])
def test_a_site_is_the_old_one_or_the_new_one(start, fault, is_released):
    if is_released:
        shutil.copytree(RELEASED / "site", start / "site")
    else:
        cli.invoke("report", "x", "-o", "site", cwd=start)
    stride = 1 if IS_FULL else 43 if is_released else 11
    for work, old, new in each_cut(start, "report y -o site --keep-logs 1", fault, stride):
        now, listed = files_in(work), [run["key"] for run in listed_runs(work / "site")]
        assert all((work / "site/runs" / key).is_dir() for key in listed)
        if is_released:
            # Its conversion is a change of its own, which comes first.
            continue
        if "kill" not in fault:
            assert now in (old, new) or (work / "site/.quicrig-committed").exists()
        # A kill between a change's renames leaves each file whole, and none that is listed gone.
        assert all(content in (old.get(name), new.get(name)) for name, content in now.items())
        assert now.keys() >= (old if now["site/site.js"] == old["site/site.js"] else new).keys()


@pytest.mark.parametrize("fault", FAULTS if IS_FULL else ["kill"])
def test_a_run_is_valid_or_absent_and_the_same_command_finishes_it(tmp_path, image, fault):
    for name in ("quiche", "sim", "tools"):
        image(name)
    line = "run -s quiche -c quiche -t handshake -l run -j result.json"
    for number in itertools.count(1) if IS_FULL else (3, 12):
        (folder := tmp_path / str(number)).mkdir()
        if cut_at(number, fault, line, folder) is None:
            break
        has_ended = (folder / "run/run.json").exists() and load_run(folder / "run").end_time
        if not has_ended or not load_run(folder / "run").cells:
            again = cli.quicrig(*line.split(), cwd=folder)
            assert again.status == 0, (number, again.stderr)
        assert [cell.outcome for cell in load_run(folder / "run").cells] == ["passed"]
        assert {"run/junit.xml", "result.json"} <= files_in(folder).keys()
        assert files_in(folder) == files_in(folder, with_drafts=True)
    assert (tmp_path / "12/run").exists()
    assert cli.quicrig("clean").status == 0
