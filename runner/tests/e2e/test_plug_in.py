"""`quicrig upstream` with real containers and bridges, under a stand-in for upstream's runner."""

import json
from pathlib import Path

from quicrig.lanes.certificates import make_chain
from support import cli
from support.upstream import engine_with, leaving_no_trace

STAND_IN = Path(__file__).with_name("stand_in")


def test_bypass_endpoints_meet_across_our_simulator_and_our_router(image, tmp_path):
    (certs := tmp_path / "certs").mkdir()
    for name, text in make_chain(is_long=False).items():
        (certs / name).write_text(text)
    line = "--set size=64MiB --set repetitions=2 -- -s quiche-xdp -c picoquic-dpdk -l logs -j out"
    variables = {"CERTS": str(certs), "XDG_CACHE_HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    with (
        engine_with([*map(image, ("tools", "sim", "quiche", "picoquic"))]) as engine,
        leaving_no_trace(STAND_IN, engine),
    ):
        variables["DOCKER_HOST"] = engine
        done = cli.quicrig("upstream", STAND_IN, *line.split(), env=variables, cwd=tmp_path)
    assert done.status == 0, done.stdout + done.stderr

    def read(file):
        return json.loads((tmp_path / "logs/quiche-xdp_picoquic-dpdk" / file).read_text())

    result = json.loads((tmp_path / "out").read_text())
    assert (result["log_dir"], result["ipv6"]) == ("logs", "succeeded")
    assert read("ipv6/sim/link.json")["to_client"]["forwarded"] > 60
    reports = [read(f"ipv6/{role}/report.json") for role in ("server", "client")]
    assert [report["effective"]["datapath"] for report in reports] == ["xdp", "dpdk"]
    samples = [read(f"bulkgoodput/{number}/sim/sample.json") for number in (1, 2)]
    assert result["bulkgoodput"]["rates"] == [sample["goodput_mbps"] for sample in samples]
    assert all("digest" in sample["checks"] for sample in samples)
