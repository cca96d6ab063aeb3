"""Costs, the limiting side and doubts, from made-up readings whose right answers are known."""

from dataclasses import replace

import pytest
from scipy.stats import binom

from quicrig.evidence import Endpoint, EndpointReport, Evidence, PerfReport, Reading
from quicrig.results.estimates import estimate
from quicrig.results.model import CardInfo, Cost, HardwareInfo, Sample, Shape
from quicrig.running.measuring.costs import PERIOD_S, limit_of, with_costs
from quicrig.testcase import GiB, Verdict


def readings(busy, *, carries=True, runnable=2, stolen=0, others=0, interrupts=0):
    """One second of start-up at full load, two of transfer at `busy`, and one of rest."""
    taken, idle_s, used_s, moved = [], 0, 0, 0
    for step in range(80):
        is_transfer = 20 <= step < 60
        time_s = step * PERIOD_S
        cycles = int(3e9 * (time_s - idle_s))
        counted = (cycles, moved, step // 40, used_s, interrupts * time_s)
        taken.append(Reading(time_s, idle_s, stolen * time_s, runnable, *counted))
        load = busy if is_transfer else 0.9 if step < 20 else 0
        idle_s += PERIOD_S * (1 - load - stolen - others)
        used_s += PERIOD_S * load
        moved += GiB // 40 if is_transfer and carries else 0
    return tuple(taken)


def report(effective=None, caveats=(), **counters):
    return EndpointReport(format=1, effective=effective or {}, counters=counters, caveats=caveats)


def cost_of(role, endpoint, duration_s, size):
    verdict = Verdict(sample=Sample(duration_s=duration_s, bytes=size))
    return with_costs(verdict, Evidence({}, {}, **{role: endpoint}), None).sample.costs[role]


def of_requests(server, client, **totals):
    """100,000 requests, in the two seconds that begin half a second after the client's launch."""
    counts = {"handshakes": 1, "requests": 100_000, "request_bytes": 0, "response_bytes": 0}
    perf = PerfReport(**counts, began_ns=500_000_000, **totals)
    said = (client.report or report()).model_copy(update={"perf": perf, "launch_unix_s": 0.5})
    evidence = Evidence({}, {}, server=server, client=replace(client, report=said))
    sample = Sample(duration_s=2, bytes=GiB, requests=100_000, unfinished=0)
    return with_costs(Verdict(sample=sample), evidence, None).sample


def at(busy, **more):
    return Endpoint(own_cores=1, readings=readings(busy), **more)


def test_a_request_costs_what_was_spent_after_the_handshakes():
    said = report(busy_ns=10**10, span_ns=2_000_000_000, busy_in_span_ns=500_000_000)
    costs = of_requests(at(0.4), at(1, busy_polls=True, report=said)).costs
    assert costs["server"].cpu_us_per_request == pytest.approx(8)
    assert (costs["server"].cpu_s_per_gib, costs["server"].cycles_per_byte) == (None, None)
    polling = costs["client"]
    assert (polling.cpu_us_per_request, polling.useful_cpu_us_per_request) == pytest.approx((20, 5))
    assert polling.busy_share == 0.25


@pytest.mark.parametrize(
    ("server", "client", "late_ns", "is_marked"),
    [
        (1, 0.6, 1, False),
        (0.6, 1, 1, True),
        (1, 1, 1, True),
        (0.2, 0.2, 40, False),
        (0.2, 0.2, 60, True),
    ],
)
def test_a_figure_says_when_the_client_was_its_limit(server, client, late_ns, is_marked):
    times = {"latencies_ns": [(100, 9)], "lateness_ns": [(late_ns, 9)]}
    sample = of_requests(at(server), at(client), **times)
    assert sample.marks == ("client-limited",) * is_marked
    assert any("tells little of the server" in said for said in sample.warnings) == is_marked


def test_a_sleeping_endpoint_is_charged_for_its_core_while_the_traffic_flows():
    sent = report(tx_datagrams=900, tx_calls=20, retransmissions=7)
    endpoint = Endpoint(report=sent, own_cores=1, readings=readings(0.4), socket_drops=3)
    cost = cost_of("server", endpoint, 2, GiB)
    assert (cost.cpu_s_per_gib, cost.busy_share) == pytest.approx((0.8, 0.4))
    assert cost.cycles_per_byte == pytest.approx(2.4e9 / GiB)
    assert (cost.packets_per_burst, cost.retransmissions) == (45, 7)
    assert cost.drops == {"socket": 3, "nic": 1}


def test_a_polling_endpoint_pays_for_the_whole_core_and_says_what_was_useful():
    said = report(busy_ns=1_200_000_000, rx_dropped=5)
    endpoint = Endpoint(report=said, polls=True, own_cores=1, readings=readings(1, carries=False))
    cost = cost_of("client", endpoint, 2, GiB // 2)
    assert (cost.cpu_s_per_gib, cost.busy_share) == pytest.approx((4, 0.6))
    assert cost.useful_cpu_s_per_gib == pytest.approx(2.4)
    assert cost.drops == {"ring": 5, "nic": 1}


@pytest.mark.parametrize(
    ("others", "interrupts", "is_steered", "cores"),
    [(0.6, 0, False, 0.4), (0.6, 0.1, False, 0.4), (0.6, 0.1, True, 0.5), (0.1, 0.3, False, 0.5)],
)
def test_a_role_pays_for_the_kernels_work_and_for_no_bystander(
    others, interrupts, is_steered, cores
):
    taken = readings(0.4, others=others, interrupts=interrupts)
    endpoint = Endpoint(own_cores=1, readings=taken, is_steered=is_steered)
    cost = cost_of("server", endpoint, 2, GiB)
    assert cost.cpu_s_per_gib == pytest.approx(2 * cores)


@pytest.mark.parametrize(
    "endpoint",
    [
        Endpoint(own_cores=1, readings=[replace(each, used_s=None) for each in readings(0.4)]),
        Endpoint(own_cores=1, readings=readings(0.4)[18:23]),
        Endpoint(own_cores=1, polls=True, readings=readings(1)[:3]),
        Endpoint(own_cores=1),
    ],
)
def test_what_could_not_be_measured_is_not_made_up(endpoint):
    cost = cost_of("server", endpoint, 2, GiB)
    assert (cost.cpu_s_per_gib, cost.cycles_per_byte, cost.busy_share) == (None, None, None)


@pytest.mark.parametrize(
    ("server", "client", "link_mbps", "limit"),
    [
        (0.99, 0.6, None, "server"),
        (0.9, 0.99, 25_000, "client"),
        (0.97, 0.99, None, "both"),
        (0.5, 0.6, None, "neither"),
        (0.99, None, None, ""),
        (0.99, None, 10_000, "link"),
    ],
)
def test_the_limit(server, client, link_mbps, limit):
    costs = {"server": Cost(busy_share=server), "client": Cost(busy_share=client)}
    assert limit_of(costs, 9_300, link_mbps) == limit


@pytest.mark.parametrize(
    ("server", "duration_s", "said"),
    [
        (Endpoint(readings=readings(0.5)), 2, None),
        (Endpoint(), 0.3, "too short"),
        (Endpoint(readings=readings(0.5, runnable=4)), 2, "the host was busy"),
        (Endpoint(own_cores=1, readings=readings(0.5, others=0.5)), 2, "the host was busy"),
        (Endpoint(readings=readings(0.5, stolen=0.08)), 2, "hypervisor"),
        (Endpoint(report=report(caveats=["copied"])), 2, "server: copied"),
        (Endpoint(report=report({"mtu": "9000"}, tx_bytes=1400, tx_datagrams=1)), 2, "MTU of 9000"),
        (Endpoint(report=report({"mtu": "1500"}, tx_bytes=1400, tx_datagrams=1)), 2, None),
    ],
)
def test_doubts_become_warnings(server, duration_s, said):
    verdict = Verdict(sample=Sample(goodput_mbps=1, bytes=GiB, duration_s=duration_s))
    warnings = with_costs(verdict, Evidence({}, {}, server=server), None).warnings
    assert [said in warning for warning in warnings] == [True] * bool(said)


@pytest.mark.parametrize("count", [6, 7, 10, 30, 51])
def test_an_interval_is_the_narrowest_that_spans_the_median_95_times_in_100(count):
    found = estimate(range(count))
    low, high = found.interval
    assert low + high == count - 1
    assert found.confidence == pytest.approx(1 - 2 * binom.cdf(low, count, 0.5))
    assert found.confidence >= 0.95 > 1 - 2 * binom.cdf(low + 1, count, 0.5)


def test_an_estimate_of_few_samples():
    assert estimate([4, 1, 3, 2]).interval is None and estimate([7]).quartiles == (7, 7)
    found = estimate([10, 12, 11, 13, 30])
    assert (found.median, found.mean, found.quartiles) == (12, 15.2, (11, 13))
    assert (found.interval, found.confidence) == ((10, 30), 0.9375)


@pytest.mark.parametrize(("during_transfer", "is_warned"), [(3, False), (4, True)])
def test_starting_and_stopping_a_polling_endpoint_is_no_other_work(during_transfer, is_warned):
    runnable = [8] * 10 + [during_transfer] * 20 + [7] * 5
    taken = tuple(Reading(i * PERIOD_S, 0, 0, n, None, 0, 0) for i, n in enumerate(runnable))
    verdict = Verdict(sample=Sample(goodput_mbps=1, bytes=GiB, duration_s=1))
    evidence = Evidence({}, {}, server=Endpoint(readings=taken, polls=True))
    assert bool(with_costs(verdict, evidence, None).warnings) == is_warned


def test_a_polling_endpoint_is_marked_when_the_host_is_so_busy_that_the_meter_is_late():
    taken = tuple(Reading(i * 1.5 * PERIOD_S, runnable=9) for i in range(30))
    verdict = Verdict(sample=Sample(goodput_mbps=1, bytes=GiB, duration_s=2))
    evidence = Evidence({}, {}, server=Endpoint(readings=taken, polls=True))
    assert with_costs(verdict, evidence, None).sample.marks == ("disturbed",)


def changed(taken, **rates):
    """Each keyword is a running total, with how fast it grows."""
    return tuple(replace(r, **{k: rate * r.time_s for k, rate in rates.items()}) for r in taken)


def test_receive_work_on_another_core_is_the_roles_cost_and_can_be_its_limit():
    taken = changed(readings(0.4), irq_cores_s=0.95)
    cost = cost_of("client", Endpoint(own_cores=1, readings=taken, is_steered=True), 2, GiB)
    assert (cost.cpu_s_per_gib, cost.busy_share) == pytest.approx((2.7, 0.95))
    assert cost.cycles_per_byte == pytest.approx(8.1e9 / GiB)


def judged(server, hardware=None, goodput_mbps=4295):
    sample = Sample(goodput_mbps=goodput_mbps, duration_s=2, bytes=GiB)
    evidence = Evidence({}, {}, server=server, client=server)
    return with_costs(Verdict(sample=sample), evidence, hardware).sample


def test_interrupts_that_break_into_idling_are_no_bystanders():
    taken = changed(readings(0.4, others=0.35), taskless_s=0.35)
    sample = judged(Endpoint(own_cores=1, readings=taken, is_steered=True))
    assert sample.costs["server"].cpu_s_per_gib == pytest.approx(1.5) and sample.marks == ()


def test_a_sample_whose_interrupts_were_moved_is_disturbed():
    taken = tuple(replace(r, are_interrupts_astray=r.time_s > 2) for r in readings(0.4))
    sample = judged(Endpoint(own_cores=1, readings=taken))
    assert sample.marks == ("disturbed",) and "irqbalance" in sample.warnings[0]


def test_a_drop_counter_that_the_card_lacks_is_null():
    endpoint = Endpoint(report=report(rx_dropped=0), polls=True, readings=readings(1))
    assert cost_of("client", endpoint, 2, GiB).drops == {"ring": 0, "nic": 1}
    blind = replace(endpoint, uncounted_drops=("ring", "nic"))
    assert cost_of("client", blind, 2, GiB).drops == {"ring": None, "nic": None}


def test_drops_that_show_only_after_the_transfer_are_counted():
    taken = tuple(replace(r, nic_drops=9 * (r.time_s > 3.5)) for r in readings(0.4))
    assert cost_of("client", Endpoint(readings=taken), 2, GiB).drops["nic"] == 9


@pytest.mark.parametrize(("crosses_wire", "limit"), [(True, "link"), (False, "neither")])
def test_only_a_wire_can_be_the_limit(crosses_wire, limit):
    card = CardInfo(speed_mbps=1000)
    hardware = HardwareInfo(crosses_wire=crosses_wire, server=card, client=card)
    assert judged(Endpoint(own_cores=1, readings=readings(0.4)), hardware).limit == limit


def beside_link(link_share, goodput_mbps, **more):
    """The link has so much of the client's core, and the client 40%."""
    own = readings(0.4, others=link_share, interrupts=0.1)
    taken = tuple(replace(each, link_s=link_share * each.time_s) for each in own)
    client = Endpoint(own_cores=1, readings=taken, hosts_link=True, **more)
    verdict = Verdict(sample=Sample(duration_s=2, bytes=GiB, goodput_mbps=goodput_mbps))
    shape = Shape(delay_ms=10, bandwidth_mbps=1000, queue_bytes=9000)
    return with_costs(verdict, Evidence({}, {}, server=at(0.3), client=client), None, shape).sample


def test_a_shaped_links_work_is_neither_the_endpoints_nor_a_disturbance():
    sample = beside_link(0.5, 930)
    assert sample.costs["client"].cpu_s_per_gib == pytest.approx(0.8)
    assert sample.metrics["link_busy_percent"] == pytest.approx(50)
    assert (sample.limit, sample.marks, sample.warnings) == ("link", (), ())
    assert sample.costs["client"].cycles_per_byte is None


def test_a_shaped_link_that_stays_empty_names_the_causes_that_are_not_of_its_shape():
    assert beside_link(0.3, 600).warnings == ()
    [crowded], [overrun] = (
        beside_link(0.5, 600).warnings,
        beside_link(0.3, 600, socket_drops=7).warnings,
    )
    assert "filled the core that they share" in crowded and "lost 7 packets in its own" in overrun
