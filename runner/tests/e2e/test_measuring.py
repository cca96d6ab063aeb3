"""Costs, collectors and the experiments' settings, with real endpoints. Nothing judges speed."""

import json
import re
from xml.etree import ElementTree

import pytest

from support import cli
from support.stacks import TUNED, among
from support.variants import derive

SMALL = "-t bulkgoodput --set size=16MiB --set repetitions=1 --same-stack"
EXPERIMENT = """\
format: 1
title: Trial
pairs: same
collect: [perf, gaps]
settings: {size: 8GiB, repetitions: 50}
quick: {size: 768MiB, repetitions: 1, retakes: 0}
parts:
  - {name: sockets, stacks: [quiche]}
  - {name: memif, stacks: [picoquic-dpdk], profile: local-memif}
"""


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("experiment")
    (folder / "trial.yaml").write_text(EXPERIMENT)
    line = ("run", folder / "trial.yaml", "--quick", "-l", folder / "run")
    done = cli.quicrig(*line)
    assert done.status == 0, done.stdout + done.stderr
    assert done.stderr.startswith("Trial: sockets: 1 cell, about ")
    again = cli.quicrig(*line, "--resume")
    assert again.status == 0 and "Direct link" not in again.stderr, again.stderr
    return {
        name: cli.Finished(0, done.stdout, "", folder / "run" / name)
        for name in ("sockets", "memif")
    }


@pytest.mark.parametrize("part", ["sockets", "memif"])
def test_a_sample_carries_each_roles_cost(parts, part):
    sample, *_ = parts[part].cell()["samples"]
    assert len({*map(tuple, parts[part].cell()["cores"].values())}) == 2
    server, client = sample["costs"]["server"], sample["costs"]["client"]
    for cost in (server, client):
        core_s_per_gib = sample["duration_s"] / 0.75
        assert 0.05 < cost["cpu_s_per_gib"] / core_s_per_gib < 1.1
        assert 0.05 < cost["busy_share"] <= 1 and cost["packets_per_burst"] > 2
        assert (cost["useful_cpu_s_per_gib"] is None) == (part == "sockets")
    assert server["retransmissions"] >= 0
    assert set(client["drops"]) == ({"socket", "nic"} if part == "sockets" else {"ring"})
    assert sample["limit"] in ("server", "client", "both", "neither")
    assert (parts[part].recorded["tcp_ceiling_mbps"] is None) == (part == "memif")
    assert "CPU s/GiB" in parts[part].stdout


@pytest.mark.parametrize("part", ["sockets", "memif"])
def test_perf_finds_each_kind_of_work(parts, part):
    for role, profile in parts[part].cell()["cpu_profiles"].items():
        shares = profile["categories"]
        assert sum(shares.values()) == pytest.approx(1, abs=0.001)
        assert min(shares[name] for name in ("packet_io", "crypto", "connection_management")) > 0.02
        assert shares["io"] > 0 or role == "server"
        graph = ElementTree.parse(parts[part].directory / profile["flame_graph"])
        library = "quiche::" if part == "sockets" else "picoquic_"
        assert any(library in title.text for title in graph.findall(".//{*}title"))
    assert list(parts[part].cell()["cpu_profiles"]) == ["server", "client"]
    assert cli.leftovers(parts[part].directory) == []


@pytest.mark.parametrize(("part", "source"), [("sockets", "capture"), ("memif", "datapath")])
def test_the_gaps_are_those_of_the_servers_packets(parts, part, source):
    cell = parts[part].cell()
    report = parts[part].directory / cell["attempts"][-1]["logs"] / "server/report.json"
    sent = json.loads(report.read_text())["counters"]["tx_datagrams"]
    gaps = cell["gaps"]
    assert gaps["source"] == source and gaps["packets"] == pytest.approx(sent, rel=0.02)
    assert gaps["cdf"][0][0] == 0 and gaps["cdf"][0][1] > 0.5 and gaps["cdf"][-1][1] == 1


def test_the_cipher_the_instructions_and_the_cores_can_be_chosen(tmp_path):
    options = "--sweep cipher=aes256,chacha20 --set aes=off --set core=any"
    finished = cli.run(tmp_path / "run", f"-s msquic,picoquic -c msquic,picoquic {SMALL} {options}")
    finished.assert_passed(4)
    assert {cell["samples"][0]["costs"]["server"]["busy_share"] for cell in finished.cells} == {
        None
    }
    apart = "--set server.cipher=aes256 --set client.cipher=chacha20 --set timeout=3"
    refused = cli.run(tmp_path / "apart", f"-s picoquic -c picoquic {SMALL} {apart}")
    assert refused.cell()["outcome"] == "failed"


def test_a_large_mtu_is_used_or_the_result_says_that_it_was_not(tmp_path):
    finished = cli.run(tmp_path / "run", f"{among(TUNED)} {SMALL} --set mtu=9000")
    finished.assert_passed(len(TUNED))
    used, unused = (finished.cell(server=name) for name in ("quiche", "picoquic"))
    counters = used["samples"][0]["server"]["counters"]
    assert counters["tx_bytes"] / counters["tx_datagrams"] > 7000
    warning = "the server's packets stayed well below the MTU of 9000"
    assert warning in unused["warnings"] and warning not in used["warnings"]


def test_a_zero_copy_send_that_was_copied_is_told(tmp_path):
    finished = cli.run(
        tmp_path / "run", f"-s quiche -c quiche {SMALL} --set server.msg_zerocopy=on"
    )
    finished.assert_passed(1)
    told = "server: the kernel copied 100% of the MSG_ZEROCOPY sends after all"
    assert told in finished.cell()["warnings"]


def test_txtime_works_exactly_where_the_kernel_has_fq(tools_image, tmp_path):
    trial = "tc qdisc add dev lo root fq 2> /dev/null && echo yes || true"
    options = ("--rm", "--network=none", "--cap-add=NET_ADMIN")
    has_fq = cli.docker("run", *options, tools_image, "sh", "-c", trial)
    cell = cli.run(tmp_path / "run", f"-s quiche -c quiche {SMALL} --set server.txtime=on").cell()
    assert cell["outcome"] == ("passed" if has_fq else "error")
    assert has_fq or "the kernel offers no fq qdisc" in cell["reason"]


def test_a_veths_receive_work_goes_to_the_cores_that_the_profile_names(image, tmp_path):
    side = "{attachment: veth, tuning: {irq_cores: 1}}"
    (profile := tmp_path / "steered.yaml").write_text(f"format: 1\nserver: {side}\nclient: {side}")
    shows = {"Entrypoint": ["sh", "-c", "cat /sys/class/net/eth0/queues/rx-0/rps_cpus; exit 1"]}
    derive(image("tools"), {"quicrig-test/shows-steering:latest": shows}, tmp_path)
    line = f"-s quiche,nginx -c quiche -r nginx=quicrig-test/shows-steering --profile {profile}"
    finished = cli.run(tmp_path / "run", line, *SMALL.split()[:-1])
    assert finished.cell(server="quiche")["outcome"] == "passed"
    assert re.search(r"its last output: [0,]*2$", finished.cell(server="nginx")["reason"])


def test_cycles_are_counted_where_the_cpu_has_a_counter(tools_image):
    """The software clock stands in for it, in nanoseconds."""
    program = """if True:
        import time
        from agent.cycles import CycleCounter
        with CycleCounter([0], event=(1, 0)) as clock, CycleCounter([0], event=(99, 0)) as absent:
            time.sleep(0.2)
            print(clock.read(), absent.read())"""
    options = ("--rm", "--network=none", "--cap-add=SYS_ADMIN")
    counted, absent = cli.docker("run", *options, tools_image, "python3", "-c", program).split()
    assert int(counted) > 0.19e9 and absent == "None"


def test_the_meter_keeps_readings_that_are_all_alike(tools_image):
    """Those of a polling endpoint on a quiet host are, and its costs go by their number."""
    program = """if True:
        import time
        from agent import sampling
        kernel_table = sampling._table
        def frozen_table(path, opened):
            content = kernel_table(path, opened)()
            return lambda: content
        sampling._table = frozen_table
        sampling.start_metering(0.01, [], "none", [], [], "", False)
        sampling.start_sampling(0.01, "ip")
        time.sleep(1)
        print(len(sampling.stop_metering()), len(sampling.stop_sampling()))"""
    printed = cli.docker("run", "--rm", "--network=none", tools_image, "python3", "-c", program)
    metered, sampled = map(int, printed.split())
    assert metered > 2 and sampled == 2
