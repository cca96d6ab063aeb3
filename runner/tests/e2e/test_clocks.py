"""A client's time is held against a clock that it does not control, on every link."""

import pytest

from support import cli

ONCE = "-t bulkgoodput --set size=1536MiB --set repetitions=1 --set retakes=0"


@pytest.mark.parametrize(
    ("profile", "suffix", "check"),
    [("local", "", "link-time"), ("local-memif", "-dpdk", "server-time")],
)
def test_a_clock_that_is_off_by_a_tenth_gives_no_sample(
    implementations, tmp_path, profile, suffix, check
):
    clients = [name + suffix for name in ("quiche", "understates-time", "overstates-time")]
    line = f"-s quiche{suffix} -c {','.join(clients)} --profile {profile} {ONCE}"
    finished = cli.run(tmp_path / "run", line, implementations)
    honest, fast, slow = (finished.cell(client=name) for name in clients)
    assert check in honest["samples"][0]["checks"]
    for cell, outcome in ((fast, "failed"), (slow, "error")):
        assert (cell["outcome"], cell["samples"]) == (outcome, [])
        assert cell["reason"].startswith("client reported a transfer of")
