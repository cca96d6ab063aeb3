"""The ns-3 simulator in its container, driven by plain UDP sockets at both ends.

A busy machine can only make packets later, so timing is judged by exact lower bounds and by
generous upper ones.
"""

import itertools
import json
import statistics
from pathlib import Path
from types import SimpleNamespace

import pytest

from quicrig.evidence import Direction, LinkReport
from quicrig.planning.scenarios import scenario_problem
from support.cli import docker, try_docker

DRIVER = Path(__file__).parent / "simulator" / "driver.py"
DEFAULT_LINK = "--delay=15ms --bandwidth=10Mbps --queue=25"
ROOMY_LINK = "--delay=5ms --bandwidth=100Mbps --queue=5000"
CLIENT = {4: "193.167.0.100", 6: "fd00:cafe:cafe::100"}
SERVER = {4: "193.167.100.100", 6: "fd00:cafe:cafe:100::100"}
SHORT_HEADER = "41"
GOOD_CHECKSUM = "1"
DELAYS = "0 .5s 1e3us 2min 25h -1ms 1MS 1d"
BANDWIDTHS = "1.5MB/s 2Kibps 9600 0bps 101Gbps 10Mbit 1mbps"
EFFECTS = (
    "drop-rate --rate_to_client=0.1 --rate_to_server=2% --burst_to_client=0",
    "corrupt-rate --rate_to_client=100.5 --rate_to_server=0",
    "drop-rate --rate_to_client=1",
    "droplist --drops_to_client=1,2, --whole_first_flight",
    "droplist --drops_to_client=0",
    "blackhole --on=0s --off=1s --repeat=2 --direction=toserver",
    "blackhole --on=1s --off=0s",
    "rebind --first-rebind=1s --rebind-freq=0 --rebind-addr=false",
    "rebind --first-rebind=1s --rebind-freq=1us",
    "udp-cross-traffic --crossdatarate=1Mbps --crossstart=1s",
    "tcp-cross-traffic --crossstart=1s",
)

both_families = pytest.mark.parametrize("family", [4, 6])


@pytest.fixture(scope="module")
def container(sim_image):
    started = docker(
        *["run", "--detach", "--rm", "--network=none", "--tmpfs=/logs"],
        *[f"--cap-add={name}" for name in ("NET_ADMIN", "NET_RAW", "SYS_ADMIN")],
        *[f"--sysctl=net.ipv6.conf.{name}.disable_ipv6=0" for name in ("all", "default")],
        *["--sysctl=net.ipv4.ip_forward=0", f"--volume={DRIVER}:/driver.py:ro"],
        *[sim_image, "sleep", "1800"],
    )
    yield started
    docker("rm", "--force", started)


@pytest.fixture
def simulate(container):
    def run(scenario, steps, family=4, seed=1, linger_s=0.3, captures=(), options=(), status=0):
        plan = {
            "arguments": [f"--scenario={scenario}", f"--seed={seed}", *options],
            "family": family,
            "steps": steps,
            "linger_s": linger_s,
            "captures": captures,
        }
        driver = try_docker(
            "exec", "-i", container, "python3", "/driver.py", stdin=json.dumps(plan)
        )
        assert driver.returncode == 0, driver.stderr
        result = SimpleNamespace(**json.loads(driver.stdout))
        assert (result.status, result.console) == (status, "ready\n"), driver.stderr
        result.link = result.link and LinkReport.model_validate_json(result.link)
        return result

    return run


def step(seconds, action, **arguments):
    return [seconds, action, arguments]


def send(seconds, role, **arguments):
    return step(seconds, "send", role=role, **arguments)


def stream(role, start_s, end_s, period_s, **arguments):
    ticks = range(round((end_s - start_s) / period_s))
    return [send(start_s + tick * period_s, role, **arguments) for tick in ticks]


def other(role):
    return "server" if role == "client" else "client"


def arrived(result, sender):
    return [datagram["number"] for datagram in result.received[other(sender)]]


def lost(result, sender):
    return sorted(set(range(1, len(result.sent[sender]) + 1)) - set(arrived(result, sender)))


def delays_s(result, sender):
    sent = result.sent[sender]
    return [each["time"] - sent[each["number"] - 1] for each in result.received[other(sender)]]


def longest_run(numbers):
    runs = itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    return max(len(list(run)) for _, run in runs)


def damaged_offsets(datagram, head="c1"):
    expected = bytes.fromhex(head).ljust(60, b"\xaa") + datagram["number"].to_bytes(4).ljust(40)
    pairs = zip(bytes.fromhex(datagram["payload"]), expected, strict=True)
    return [offset for offset, (got, wanted) in enumerate(pairs) if got != wanted]


def damage_in(datagrams):
    """By their number. They must be all that were sent, in order."""
    offsets = {
        number: damaged_offsets({"number": number, "payload": each["payload"][:200]})
        for number, each in enumerate(datagrams, 1)
    }
    return {number: found for number, found in offsets.items() if found}


@both_families
def test_link_delays_both_directions_and_keeps_ecn(simulate, family):
    scenario = "simple-p2p --delay=40ms --bandwidth=10Mbps --queue=25"
    steps = [send(i * 0.02, role, ecn=i % 4) for i in range(16) for role in ("client", "server")]
    result = simulate(scenario, steps, family, seed=2**64 - 1)
    for role in ("client", "server"):
        assert arrived(result, role) == list(range(1, 17))
        assert 0.040 <= min(delays_s(result, role)) < 0.043
        assert [each["ecn"] for each in result.received[role]] == [0, 1, 2, 3] * 4
    assert result.received["server"][0]["source"] == [CLIENT[family], 50000]
    assert (result.link.scenario, result.link.seed) == (scenario, 2**64 - 1)
    assert result.link.to_client == result.link.to_server == Direction(forwarded=16)
    assert result.link.unfaithful == ""


@pytest.mark.parametrize(("family", "size", "rate"), [(4, 1472, "10Mbps"), (6, 1452, "1.25MB/s")])
def test_rate_counts_ip_packets_and_two_bytes(simulate, family, size, rate):
    scenario = f"simple-p2p --delay=15ms --bandwidth={rate} --queue=1000"
    result = simulate(scenario, [send(0, "server", count=600, size=size)], family, linger_s=1.1)
    assert arrived(result, "server") == list(range(1, 601))
    start, sending_s = result.sent["server"][0], 1502 * 8 / 10e6
    late_s = [
        each["time"] - (start + 0.015 + each["number"] * sending_s)
        for each in result.received["client"]
    ]
    assert min(late_s) >= 0
    assert min(late_s[300:]) - min(late_s[:300]) == pytest.approx(0, abs=0.001)


def test_full_queue_drops_the_tail(simulate):
    scenario = "simple-p2p --delay=1ms --bandwidth=100kbps --queue=5"
    result = simulate(scenario, [send(0, "client", count=20, size=1000)], linger_s=0.9)
    # One is being sent, and one waits in the device as it does upstream.
    assert arrived(result, "client") == list(range(1, 8))
    assert result.link.to_server == Direction(forwarded=7, queue_drops=13)


@both_families
def test_captures_show_each_side_and_leave_out_the_router(simulate, family):
    steps = [
        step(0, "reach_router", role="client"),
        step(0, "reach_router", role="server"),
        send(0, "client", count=3, size=101),
        send(0.2, "server", count=2),
    ]
    scenario = f"droplist {DEFAULT_LINK} --drops_to_server=1 --drops_to_client=2"
    result = simulate(scenario, steps, family, captures=["left", "right"])
    left, right = result.captures["left"], result.captures["right"]
    assert sorted(each["port"] for each in left) == ["443"] + ["50000"] * 3
    assert sorted(each["port"] for each in right) == ["443"] * 2 + ["50000"] * 2
    assert {each["source"] for each in left + right} == {CLIENT[family], SERVER[family]}
    assert result.blocks["left"] == [0x0A0D0D0A, 1, 6, 6, 6, 6]
    for frames in (left, right):
        times = [float(each["time"]) for each in frames]
        assert times == sorted(times)
    assert result.sent["client"][0] - 1e-5 <= float(left[0]["time"]) <= result.sent["client"][1]


def test_stopping_captures_what_is_still_unread(simulate):
    steps = [step(0, "signal", name="SIGSTOP"), send(0.05, "client", count=200)]
    result = simulate(f"simple-p2p {DEFAULT_LINK}", steps, linger_s=0, captures=["left"])
    assert len(result.captures["left"]) == 200


def test_idle_link_uses_no_cpu(simulate):
    assert simulate(f"tcp-cross-traffic {DEFAULT_LINK}", [], linger_s=0.5).cpu_s < 0.005


@both_families
def test_drop_rate_applies_to_each_direction(simulate, family):
    scenario = f"drop-rate {ROOMY_LINK} --rate_to_server=30 --rate_to_client=5"
    steps = [send(0, "client", count=2000), send(0.1, "server", count=2000)]
    result = simulate(scenario, steps, family)
    to_server, to_client = lost(result, "client"), lost(result, "server")
    assert len(to_server) == pytest.approx(600, abs=65)
    assert len(to_client) == pytest.approx(100, abs=30)
    assert longest_run(to_server) > 3
    assert result.link.to_server == Direction(
        forwarded=2000 - len(to_server), dropped=len(to_server)
    )
    assert result.link.to_client.dropped == len(to_client)


def test_a_fraction_of_a_percent_is_lost(simulate):
    scenario = f"drop-rate {ROOMY_LINK} --rate_to_server=0.5 --rate_to_client=0"
    result = simulate(scenario, [send(i * 0.05, "client", count=200, size=50) for i in range(20)])
    assert 8 <= len(lost(result, "client")) <= 32


def test_burst_caps_consecutive_losses(simulate):
    rates = "--rate_to_server=100 --rate_to_client=100 --burst_to_server=3 --burst_to_client=1"
    steps = [send(0, "client", count=12), send(0, "server", count=6)]
    result = simulate(f"drop-rate {ROOMY_LINK} {rates}", steps)
    assert (arrived(result, "client"), arrived(result, "server")) == ([4, 8, 12], [2, 4, 6])


def test_seed_alone_decides_the_losses(simulate):
    scenario = f"drop-rate {ROOMY_LINK} --rate_to_server=30 --rate_to_client=30"
    client, server = send(0, "client", count=200), send(0, "server", count=200)
    first = simulate(scenario, [client, server], seed=7)
    reordered = simulate(scenario, [server, client], seed=7)
    reseeded = simulate(scenario, [client, server], seed=7 + 2**32)
    for role in ("client", "server"):
        assert lost(first, role) == lost(reordered, role) != lost(reseeded, role)
    assert lost(first, "client") != lost(first, "server")


@both_families
def test_corrupted_datagrams_arrive_with_one_byte_changed(simulate, family):
    scenario = f"corrupt-rate {ROOMY_LINK} --rate_to_server=50 --rate_to_client=100"
    negotiation = "c100000000"
    steps = [
        send(0, "client", count=1000, size=101),
        send(0, "server", count=5, head=negotiation),
    ]
    result = simulate(
        f"{scenario} --burst_to_server=3", steps, family, captures=["right", "right_undamaged"]
    )
    assert lost(result, "client") == []
    damage = damage_in(result.received["server"])
    assert len(damage) == pytest.approx(467, abs=50)
    assert longest_run(damage) == 3
    assert {tuple(offsets) for offsets in damage.values()} == {(offset,) for offset in range(51)}
    assert result.link.to_server == Direction(forwarded=1000, corrupted=len(damage))
    delivered, undone = (
        [each for each in frames if each["source"] == CLIENT[family]]
        for frames in result.captures.values()
    )
    assert {each["checksum"] for each in delivered + undone} == {GOOD_CHECKSUM}
    assert damage_in(delivered) == damage
    assert (len(undone), damage_in(undone)) == (1000, {})
    comments = {n: each["comment"] for n, each in enumerate(undone, 1) if each["comment"]}
    assert comments == {n: f"damaged at byte {offset}" for n, [offset] in damage.items()}
    assert [damaged_offsets(each, negotiation) for each in result.received["client"]] == [[]] * 5


def test_damage_never_forges_a_version_negotiation(simulate):
    """One draw in 13,005 would zero version 1's last byte, and this seed has such a draw."""
    scenario = f"corrupt-rate {ROOMY_LINK} --rate_to_server=0 --rate_to_client=100"
    result = simulate(scenario, [send(0, "server", count=10, head="c100000001")], seed=297)
    versions = [bytes.fromhex(each["payload"])[1:5] for each in result.received["client"]]
    assert b"\0\0\0\x80" in versions and bytes(4) not in versions


def test_droplist_can_count_the_first_flight_as_one(simulate):
    scenario = f"droplist {DEFAULT_LINK} --drops_to_server=2,3 --whole_first_flight"
    steps = [send(0, "client", count=3), send(0.1, "server"), send(0.4, "client", count=3)]
    assert lost(simulate(scenario, steps), "client") == [4, 5]


@both_families
def test_droplist_counts_routed_datagrams_from_one(simulate, family):
    scenario = f"droplist {DEFAULT_LINK} --drops_to_server=2,3,7 --drops_to_client=1"
    off_the_link = [CLIENT[family].replace("100", "2"), 9]
    steps = [send(0, "client", to=off_the_link), send(0, "client", count=9)]
    result = simulate(scenario, [*steps, send(0, "server", count=3)], family)
    assert (lost(result, "client"), lost(result, "server")) == ([1, 3, 4, 8], [1])


@pytest.mark.parametrize(
    ("family", "option", "blocked"),
    [
        (4, "", ["client", "server"]),
        (6, "--direction=toclient", ["server"]),
        (4, "--direction=toserver", ["client"]),
    ],
)
def test_blackhole_counts_from_the_first_datagram(simulate, family, option, blocked):
    scenario = f"blackhole {DEFAULT_LINK} --on=300ms --off=0.2s --repeat=2 {option}"
    steps = stream("client", 0.3, 1.8, 0.02) + stream("server", 0.31, 1.81, 0.02)
    result = simulate(scenario, steps, family)
    first = result.sent["client"][0] + 0.015
    outages = result.link.outages
    edges = [edge - first for each in outages for edge in (each.start_unix_s, each.end_unix_s)]
    assert edges == pytest.approx([0.3, 0.5, 0.8, 1.0], abs=0.05)
    for role in ("client", "server"):
        hit = [
            number
            for number, sent in enumerate(result.sent[role], 1)
            if any(each.start_unix_s <= sent + 0.015 < each.end_unix_s for each in outages)
        ]
        assert len(hit) > 10
        if role in blocked:
            # One sent at the very edge of an outage may fall either way.
            assert len(set(hit) ^ set(lost(result, role))) <= 4
        else:
            assert lost(result, role) == []
    assert sum(each.dropped for each in outages) == sum(len(lost(result, r)) for r in blocked)


def test_outage_that_never_began_is_not_reported(simulate):
    result = simulate(f"blackhole {DEFAULT_LINK} --on=5s --off=2s", [send(0, "client")])
    assert (arrived(result, "client"), result.link.outages) == ([1], ())


@both_families
@pytest.mark.parametrize("option", ["", "--rebind-addr"])
def test_rebinding_counts_from_the_end_of_the_handshake(simulate, family, option):
    scenario = f"rebind {DEFAULT_LINK} --first-rebind=200ms --rebind-freq=400ms {option}"
    steps = [
        send(0, "client"),
        send(0.05, "server", head=SHORT_HEADER),
        *stream("client", 0.4, 1.3, 0.02, head=SHORT_HEADER),
        *stream("server", 0.41, 1.31, 0.02, head=SHORT_HEADER),
        send(1.32, "server", to=[CLIENT[family], 50000]),
    ]
    result = simulate(scenario, steps, family, captures=["left"] if option else [])
    first, second, *_ = result.link.rebindings_unix_s
    assert 0.215 <= first - result.sent["client"][1] < 0.4
    assert second - first == pytest.approx(0.4, abs=0.1)

    assert lost(result, "client") == []
    paths = list(dict.fromkeys(tuple(each["source"]) for each in result.received["server"]))
    assert paths[0] == (CLIENT[family], 50000)
    assert len({port for _, port in paths}) == len(paths) >= 3
    assert len({address for address, _ in paths}) == (len(paths) if option else 1)
    moved = next(each for each in result.received["server"] if tuple(each["source"]) == paths[1])
    assert moved["time"] >= first

    assert any(each["time"] > second + 0.05 for each in result.received["client"])
    assert len(result.sent["server"]) in lost(result, "server")
    assert result.link.to_client.dropped == len(lost(result, "server"))
    if option:
        assert {each["source"] for each in result.captures["left"]} == {
            CLIENT[family],
            SERVER[family],
        }


@both_families
def test_udp_cross_traffic_takes_its_share_after_its_start(simulate, family):
    link = "--delay=5ms --bandwidth=1Mbps --queue=1000"
    scenario = f"udp-cross-traffic {link} --crossdatarate=1.5Mbps --crossstart=300ms"
    steps = [send(0.2, "server"), send(0.25, "server"), send(1, "server"), send(1, "client")]
    result = simulate(scenario, steps, family, linger_s=0.7)
    busy_s = result.sent["server"][2] - result.sent["server"][0] - 0.3
    backlog_s = busy_s * (1.5 * 542 / 512 - 1)
    assert min(delays_s(result, "server")[:2]) < 0.1
    assert backlog_s - 0.01 < delays_s(result, "server")[2] < backlog_s + 0.12
    assert delays_s(result, "client")[0] < 0.15


@both_families
def test_tcp_cross_traffic_keeps_the_queue_busy(simulate, family):
    scenario = "tcp-cross-traffic --delay=5ms --bandwidth=10Mbps --queue=50"
    steps = stream("server", 0, 1.5, 0.02) + stream("client", 0, 1.5, 0.02)
    result = simulate(scenario, steps, family)
    assert statistics.median(delays_s(result, "server")[-25:]) > 0.02
    assert result.link.unfaithful == ""
    assert min(delays_s(result, "client")[-25:]) < 0.008


def tcp_rate_bps(result, start_s, end_s):
    first = result.sent["server"][0]
    readings = [each for each in result.link.tcp_flow if start_s <= each[0] - first <= end_s]
    return 8 * (readings[-1][1] - readings[0][1]) / (readings[-1][0] - readings[0][0])


def test_kernel_tcp_fills_the_link_and_yields_to_udp(simulate):
    steps = [send(0.3, "server"), *stream("server", 2.5, 4, 0.002, size=1472)]
    options = ["--kernel-tcp"]
    result = simulate(f"simple-p2p {DEFAULT_LINK}", steps, options=options, captures=["left"])
    times = [time for time, _ in result.link.tcp_flow]
    assert 0 <= times[0] - result.sent["server"][0] < 0.2
    gaps = [later - earlier for earlier, later in itertools.pairwise(times)]
    assert statistics.median(gaps) == pytest.approx(0.1, abs=0.02)
    assert 7e6 < tcp_rate_bps(result, 0.7, 2.2) < 10.2e6
    assert 0.5e6 < tcp_rate_bps(result, 2.5, 3.7) < 5.5e6
    assert len(result.captures["left"]) == result.link.to_client.forwarded
    assert result.link.unfaithful == ""


def test_killed_simulator_leaves_no_interface_and_no_report(simulate):
    steps = [send(0, "client"), step(0.3, "signal", name="SIGKILL")]
    scenario = f"simple-p2p {DEFAULT_LINK}"
    result = simulate(scenario, steps, options=["--kernel-tcp"], status=-9)
    assert result.interfaces == simulate(scenario, [], linger_s=0).interfaces
    assert result.link is None


def stall(start_s, length_s):
    return [
        step(start_s, "signal", name="SIGSTOP"),
        step(start_s + length_s, "signal", name="SIGCONT"),
    ]


def test_hiccups_are_measured_but_tolerated(simulate):
    # The datagrams are paced, so they must not overflow the queue although they are read at once.
    paced = [send(0, "server", size=972), step(0, "pause", duration_s=0.001)] * 60
    steps = [step(0, "signal", name="SIGSTOP"), *paced, step(0, "signal", name="SIGCONT")]
    result = simulate(f"simple-p2p {DEFAULT_LINK}", steps)
    assert arrived(result, "server") == list(range(1, 61))
    assert result.link.max_lag_ms > 30
    assert result.link.unfaithful == ""


@pytest.mark.parametrize(
    "stalls",
    [stall(0.1, 0.8), [each for i in range(9) for each in stall(i * 0.11, 0.1)]],
    ids=["long", "frequent"],
)
def test_sustained_lag_is_reported(simulate, stalls):
    result = simulate(f"simple-p2p {DEFAULT_LINK}", stream("server", 0, 1, 0.005) + stalls)
    assert "behind real time" in result.link.unfaithful


def test_flooded_gigabit_link_is_reported(simulate):
    flood = step(0, "send_segmented", role="server", count=60, size=100, duration_s=1)
    result = simulate("simple-p2p --delay=15ms --bandwidth=1Gbps --queue=1000", [flood])
    assert "on eth1 because it could not read them in time" in result.link.unfaithful


def test_cross_traffic_too_fast_to_simulate_is_reported(simulate):
    scenario = f"udp-cross-traffic {DEFAULT_LINK} --crossdatarate=100Gbps --crossstart=0s"
    result = simulate(scenario, [send(0, "client")], linger_s=1)
    assert "behind real time" in result.link.unfaithful


def test_transmit_offload_is_reported(simulate):
    steps = [
        step(0, "enable_offload", role="client"),
        step(0, "send_segmented", role="client", count=4, size=1200),
    ]
    result = simulate(f"simple-p2p {DEFAULT_LINK}", steps)
    assert "on eth0 exceeded the MTU" in result.link.unfaithful


@pytest.mark.parametrize(
    "scenario",
    [
        *(f"simple-p2p --delay={d} --bandwidth=1Mbps --queue=1" for d in DELAYS.split()),
        *(f"simple-p2p --delay=1ms --bandwidth={b} --queue=1" for b in BANDWIDTHS.split()),
        *(f"{effect} {DEFAULT_LINK}" for effect in EFFECTS),
    ],
)
def test_the_runner_takes_just_the_scenarios_that_the_simulator_takes(container, scenario):
    arguments = [f"--scenario={scenario}", "--seed=1", "--logs=/logs"]
    is_refused = try_docker("exec", container, "quicrig-sim", *arguments).returncode == 2
    assert bool(scenario_problem(scenario)) == is_refused


def test_bad_scenario_is_refused_in_one_line(container):
    arguments = [f"--scenario=wormhole {DEFAULT_LINK}", "--seed=1", "--logs=/logs"]
    refused = try_docker("exec", container, "quicrig-sim", *arguments)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "unknown scenario 'wormhole'" in refused.stderr
    assert refused.stderr.count("\n") == 1


def test_missing_interface_is_a_failure_not_a_usage_error(container):
    arguments = [f"--scenario=simple-p2p {DEFAULT_LINK}", "--seed=1", "--logs=/logs"]
    failed = try_docker("exec", container, "quicrig-sim", *arguments)
    assert (failed.returncode, failed.stderr) == (1, "quicrig-sim: there is no interface eth0\n")
