"""Which test files a lane makes anew, and which it keeps."""

import pytest

from support import cli
from support.cells import one_cell
from support.lanes import direct_lane, wired


def test_a_sweep_over_sizes_makes_each_file_once(implementations, tmp_path):
    sweep = "--sweep size=1MiB,2MiB --set repetitions=2 --set retakes=0"
    line = f"-s lists-files -c quiche -t bulkgoodput {sweep}"
    finished = cli.run(tmp_path / "run", line, implementations)
    finished.assert_passed(2)
    outputs = [
        (finished.directory / attempt["logs"] / "output.txt").read_text()
        for cell in finished.cells
        for attempt in cell["attempts"]
    ]
    served = {line for output in outputs for line in output.splitlines() if "/www/" in line}
    assert (len(outputs), len(served)) == (4, 2)


@pytest.mark.parametrize(("room_mib", "kept"), [(3, 2), (2, 1)])
def test_files_that_do_not_fit_together_replace_each_other(tools_image, room_mib, kept):
    with direct_lane(tools_image, room_mib << 20) as lane:
        for mib in (1, 2, 1):
            cell = one_cell(settings=[f"size={mib}MiB"])
            files = lane.furnish(cell, wired(lane, cell))
            present = cli.docker("exec", f"{lane.name}-server", "ls", "/www").split()
            assert [content.size for content in files.values()] == [mib << 20]
            assert set(files) <= set(present)
    assert len(present) == kept
