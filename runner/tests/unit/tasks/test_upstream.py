"""The plug-in's decisions, which need neither a checkout nor Docker."""

import copy
import dataclasses
import json
from enum import Enum

import pytest

from quicrig.basics.errors import UsageError
from quicrig.stacks.entries import Entry, Stack
from quicrig.tasks.upstream.bulk import Bulk
from quicrig.tasks.upstream.registry import our_stacks, with_ours
from quicrig.tasks.upstream.services import SERVICES, Means, for_bulk, for_test
from support.cli import invoke

OURS = our_stacks()
STOCK = Stack(Entry("stock", "their/image"))
ORIGINAL = {
    "services": {
        name: {
            "image": f"their/{name}",
            "environment": ["QLOGDIR=/logs/qlog/", "INHERITED"],
            "cap_add": ["NET_ADMIN"],
            "ulimits": {"memlock": 1 << 26},
            "networks": {"net": {"interface_name": "eth0"}},
        }
        for name in SERVICES
    },
    "networks": {"net": {}},
}
MEANS = Means(
    "tools",
    "our-sim",
    "/scratch/router.py",
    {"quicrig.run": "r"},
    names_interfaces=True,
    has_their_simulator=True,
    has_their_iperf=True,
    cores={"server": (1,), "client": (0,)},
)


def services(stacks=None, uses_iperf=False, **means):
    before = copy.deepcopy(ORIGINAL)
    made = for_test(ORIGINAL, dataclasses.replace(MEANS, **means), stacks or {}, "ipv6", uses_iperf)
    assert before == ORIGINAL
    return made["services"]


def orders(made):
    return json.loads(made["sim"]["entrypoint"][-1])


def test_only_a_tuned_image_gets_what_its_datapath_needs():
    made = services({"server": OURS["quiche-xdp"], "client": STOCK})
    assert made["server"]["cap_add"] == ["NET_ADMIN", "SYS_ADMIN", "IPC_LOCK"]
    assert made["server"]["environment"].items() >= {
        ("QUICRIG_DATAPATH", "xdp"),
        ("QUICRIG_IPV4", "193.167.100.100/24"),
        ("QUICRIG_IDLE", "sleep"),
        ("INHERITED", None),
    }
    assert made["client"]["cap_add"] == ["NET_ADMIN"]
    assert made["client"]["environment"] == ORIGINAL["services"]["client"]["environment"]
    assert {service["labels"]["quicrig.run"] for service in made.values()} == {"r"}


def test_an_endpoint_has_limits_and_no_right_in_place_of_locked_memory():
    client = services({"client": STOCK})["client"]
    assert (client["mem_limit"], client["pids_limit"]) == (2 << 30, 1024)
    assert client["ulimits"] == {"memlock": 1 << 26}
    client = services({"client": STOCK}, grants_memlock=False)["client"]
    assert (client["ulimits"], client["cap_add"]) == ({}, ["NET_ADMIN"])


def test_a_stock_image_keeps_its_log_paths_in_bulkgoodput(tmp_path):
    cell = Bulk(["max_memory=9GiB"], tmp_path, None).choose(STOCK, OURS["quiche"])
    server = for_bulk(ORIGINAL, MEANS, cell)["services"]["server"]
    told = server["environment"]
    assert (told["QLOGDIR"], told["SSLKEYLOGFILE"]) == ("/logs/qlog/", "/logs/keys.log")
    assert server["mem_limit"] == 9 << 30


def test_an_older_engine_is_not_asked_to_name_interfaces():
    assert "interface_name" in json.dumps(services())
    assert "interface_name" not in json.dumps(services(names_interfaces=False))


@pytest.mark.parametrize(
    ("means", "uses_iperf", "simulator", "iperf"),
    [
        ({}, True, "their/sim", "their/iperf_server"),
        ({"has_their_iperf": False}, False, "their/sim", "their/iperf_server"),
        ({"has_their_simulator": False}, False, "our-sim", "their/iperf_server"),
        ({"has_their_iperf": False}, True, "our-sim", "tools"),
        ({"has_their_simulator": False}, True, "our-sim", "tools"),
    ],
)
def test_ours_stand_in_only_for_what_is_missing(means, uses_iperf, simulator, iperf):
    made = services(uses_iperf=uses_iperf, **means)
    assert (made["sim"]["image"], made["iperf_server"]["image"]) == (simulator, iperf)
    if simulator == "our-sim":
        assert orders(made)["has_kernel_tcp"] == uses_iperf


def test_bulkgoodput_gets_a_router_its_settings_and_no_logging(tmp_path):
    cell = Bulk(["server.gso=off"], tmp_path, None).choose(OURS["quiche"], OURS["picoquic-dpdk"])
    made = for_bulk(ORIGINAL, MEANS, cell)["services"]
    assert (made["sim"]["image"], made["sim"]["sysctls"]["net.ipv4.ip_forward"]) == ("tools", 1)
    assert {s["role"]: s["is_raw"] for s in orders(made)["sides"]} == {
        "client": True,
        "server": False,
    }
    server, client = made["server"]["environment"], made["client"]["environment"]
    assert (server["QUICRIG_GSO"], server["QLOGDIR"], client["QUICRIG_SINK"]) == ("off", "", "hash")
    # With it, an image would add no route, and send to the host's bridge.
    assert "QUICRIG_CONTRACT" not in server | client
    assert (made["server"]["cpuset"], made["client"]["cpuset"]) == ("1", "0")


@pytest.mark.parametrize(
    ("setting", "message"),
    [("repetitions=1", "2 or more"), ("mtu=9000", "no meaning"), ("warmup=1", "no meaning")],
)
def test_a_setting_that_upstream_cannot_honour_is_refused(tmp_path, setting, message):
    with pytest.raises(UsageError, match=message):
        Bulk([setting], tmp_path, None)


def test_our_stacks_join_upstreams_and_displace_none():
    role = Enum("Role", {word.upper(): word for word in ("both", "server", "client")})
    known = with_ours({"quiche": {"image": "theirs"}, "neqo": {"image": "neqo"}}, role)
    assert [known[name]["image"] for name in ("quiche-upstream", "neqo", "quiche-dpdk")] == [
        "theirs",
        "neqo",
        "quicrig/quiche",
    ]
    assert (known["nginx"]["role"], "tcp-tls" in known) == (role.SERVER, False)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "it has no run.py"),
        (
            {"run.py": "", "implementations_quic.json": "", "docker-compose.yml": "a: b"},
            "lacks the",
        ),
    ],
)
def test_another_folder_is_refused(tmp_path, files, message):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    finished = invoke("upstream", tmp_path, env={"DOCKER_HOST": "unix:///nonexistent/docker.sock"})
    assert (finished.status, message in finished.stderr) == (2, True)
