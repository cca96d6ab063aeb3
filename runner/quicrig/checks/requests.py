"""Holds a client's count of requests against the server's, the link's and the runner's clock."""

from quicrig.evidence import Endpoint, Evidence, LinkCounters, PerfReport
from quicrig.results.histograms import coarsened, percentile, with_unanswered
from quicrig.results.metrics import LATENCIES
from quicrig.results.model import EndpointSample, Sample
from quicrig.testcase import Failed, KiB, Verdict

# Beyond this share of failures a rate is that of a server which does not work.
_MOST_FAILED = 0.01
# On the link. Headers add a tenth at most, and the rest is for packets that were sent again.
MOST_BYTES_PER_BYTE = 1.75
# For all else of a request, and of a connection.
_MOST_PER_REQUEST, _MOST_PER_HANDSHAKE = 1 * KiB, 64 * KiB
_CLOCK_SHARE, _CLOCK_S = 0.03, 0.05
# What may arrive after the client's clock has stopped, in closes.
_MOST_LATE_SHARE = 0.05
UNWITNESSED = "only the client counted, since the link has no counters and the server no totals"


def totals_of(evidence: Evidence) -> PerfReport:
    """The client's."""
    report = evidence.client.report
    if report is None or report.perf is None:
        raise Failed("client's report has no `perf`, though its image declares that ability")
    return report.perf


def judge_requests(evidence: Evidence) -> Verdict:
    """Checks the client's totals, and gives them as a sample that has the latencies' metrics."""
    perf, is_open = totals_of(evidence), "load" in evidence.settings
    _require_consistent(evidence, perf)
    unanswered, elapsed_s = perf.failed + perf.unfinished, perf.elapsed_ns / 1e9
    cause = f". The first failed since {perf.first_failure}" if perf.first_failure else ""
    losses = f"{perf.failed:,} of {_asked(perf):,} requests failed, "
    losses += f"and {perf.unfinished:,} stayed unanswered{cause}"
    # To leave requests unanswered is how a server shows that an open loop's load is too much.
    if not perf.requests or (perf.failed if is_open else unanswered) > _MOST_FAILED * perf.requests:
        raise Failed(losses)
    checks = ["lifetime"]
    if (server := evidence.server.report) and server.perf:
        _require_same_totals(evidence, perf, server.perf, server.counters.get("span_ns", 0))
        checks += ["server-counts", "server-time"]
    if evidence.link_counters:
        _require_on_link(evidence, perf, evidence.link_counters)
        checks += ["link-bytes", "link-time"]
    answered_us = [(time_ns / 1000, count) for time_ns, count in perf.latencies_ns]
    all_us = with_unanswered(answered_us, unanswered, elapsed_s * 1e6)
    metrics = {metric.name: percentile(all_us, percent) for percent, metric in LATENCIES.items()}
    if perf.lateness_ns:
        metrics["lateness_p50_us"] = percentile(perf.lateness_ns, 50) / 1000
    sample = Sample(
        metrics=metrics,
        clock="client",
        bytes=perf.request_bytes + perf.response_bytes,
        duration_s=elapsed_s,
        requests=perf.requests,
        failed=perf.failed,
        unfinished=perf.unfinished,
        latencies_us=coarsened(answered_us),
        checks=tuple(checks),
        server=described(evidence.server),
        client=described(evidence.client),
    )
    warnings = [f"{losses}. In a percentile they count as the whole run's time"] * bool(unanswered)
    return Verdict(sample=sample, warnings=(*warnings, *[UNWITNESSED] * (len(checks) == 1)))


def described(endpoint: Endpoint) -> EndpointSample | None:
    """What a sample keeps of a tuned endpoint's report."""
    if endpoint.report is None:
        return None
    counters = {**endpoint.report.counters, "kernel_datagrams": endpoint.kernel_datagrams}
    return EndpointSample(effective=endpoint.report.effective, counters=counters)


def _asked(perf: PerfReport) -> int:
    return perf.requests + perf.failed + perf.unfinished


def _sizes(evidence: Evidence) -> tuple[int, int]:
    return int(evidence.settings.get("request", 0)), int(evidence.settings["response"])


def _require_consistent(evidence: Evidence, perf: PerfReport) -> None:
    timed, elapsed_s = sum(count for _, count in perf.latencies_ns), perf.elapsed_ns / 1e9
    if timed != perf.requests or list(perf.latencies_ns) != sorted(perf.latencies_ns):
        raise Failed(f"client counted {perf.requests:,} answers, but ranked the times of {timed:,}")
    if (perf.request_bytes, perf.response_bytes) != tuple(timed * n for n in _sizes(evidence)):
        raise Failed("client's counts of bytes are not those of its requests and their sizes")
    least_s = float(evidence.settings.get("duration", 1e-9))
    if not least_s <= elapsed_s <= evidence.client.lifetime_s:
        raise Failed(
            f"client reported {elapsed_s:.3f} s, but was to run for {least_s:g} s, and lived for "
            f"{evidence.client.lifetime_s:.3f} s"
        )
    planned = round(int(evidence.settings.get("load", 0)) * least_s)
    if planned and abs((counted := _asked(perf)) - planned) > 1:
        raise Failed(f"client accounted for {counted:,} requests of the {planned:,} of its load")


def _require_same_totals(
    evidence: Evidence, own: PerfReport, peer: PerfReport, span_ns: int
) -> None:
    most = _asked(own)
    sizes = dict(zip(("request_bytes", "response_bytes"), _sizes(evidence), strict=True))
    for key, size in {"requests": 1, **sizes}.items():
        if not own.requests * size <= (counted := getattr(peer, key)) <= most * size:
            raise Failed(
                f"the counts of {key.replace('_', ' ')} differ: the client has "
                f"{getattr(own, key):,}, and the server {counted:,}"
            )
    # A request that was given up may have been answered after the client's clock stopped.
    if most == own.requests and span_ns / 1e9 > _most_s(own):
        raise Failed(
            f"client reported {own.elapsed_ns / 1e9:.3f} s, but the server had requests for "
            f"{span_ns / 1e9:.3f} s"
        )


def _most_s(perf: PerfReport) -> float:
    return (1 + _CLOCK_SHARE) * perf.elapsed_ns / 1e9 + _CLOCK_S


def _require_on_link(evidence: Evidence, perf: PerfReport, counters: LinkCounters) -> None:
    effective = evidence.client.report.effective if evidence.client.report else {}
    role = "server" if effective.get("workload") == "upload" else "client"
    least = perf.request_bytes if role == "server" else perf.response_bytes
    asked = _asked(perf)
    most = asked * (MOST_BYTES_PER_BYTE * sum(_sizes(evidence)) + _MOST_PER_REQUEST)
    most += (perf.handshakes + perf.failed + perf.unfinished + 1) * _MOST_PER_HANDSHAKE
    first, last = counters.readings[0][1], counters.readings[-1][1]
    # Behind a link that drops, a sender may repeat any amount that was not lost.
    if last - first < least or (last - first > most and not evidence.link.has_dropped):
        raise Failed(
            f"the {role}'s interface received {last - first:,} bytes, which does not fit "
            f"{perf.requests:,} requests that brought it {least:,}"
        )
    ended_s = evidence.metered_s(perf.began_ns) + _most_s(perf)
    by_then = next((total for time_s, total in counters.readings if time_s >= ended_s), last)
    if asked == perf.requests and last - by_then > _MOST_LATE_SHARE * (last - first) + 64 * KiB:
        raise Failed(
            f"client reported {perf.elapsed_ns / 1e9:.3f} s, but {last - by_then:,} bytes crossed "
            "the link after that"
        )
