"""What a shaped link and the sender tell of a sample: queue, drops, shares and series. No I/O."""

import dataclasses
import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Sequence

from quicrig.checks.clocks import MARGIN_BYTES
from quicrig.evidence import EndpointReport, Evidence, History, Step
from quicrig.planning.cell import Cell
from quicrig.results import metrics
from quicrig.results.model import Series
from quicrig.testcase import KiB, Verdict

# The record is written anew after every attempt. The attempt's folder has the finer steps.
MAX_POINTS = 120
UNMARKED = "no packet of the sender's allowed a mark, so aqm=ecn dropped packets as CoDel does"

_Values = dict[str, list[float | None]]


def with_passage(verdict: Verdict, evidence: Evidence, cell: Cell) -> Verdict:
    sample, shape, link = verdict.sample, cell.shape, evidence.link
    if not (shape and sample and sample.duration_s):
        return verdict
    is_upload = cell.receiver == "server"
    way, sender = (
        (link.to_server, evidence.client) if is_upload else (link.to_client, evidence.server)
    )
    step_s = way.history.step_ns / 1e9
    first = max(0, round(_began_s(evidence, way.history, sample.duration_s) / step_s))
    count = math.ceil(sample.duration_s / step_s)
    steps = [*way.history.steps[first : first + count]]
    steps += [Step()] * (count - len(steps))

    whole = _total(steps)
    admitted = whole.forwarded + whole.dropped
    refused = whole.queue_drops + whole.aqm_drops
    figures = {
        metrics.QUEUE_DELAY: _queue_delay_ms(whole) or 0,
        metrics.QUEUE_PEAK: way.peak_queue_bytes,
        metrics.QUEUE_DROPS: _percent(refused, admitted + refused),
        metrics.RANDOM_LOSS: _percent(whole.dropped, admitted),
        metrics.LINK_LATE: 100 * link.late_share,
        metrics.LINK_LAG: link.max_lag_ms,
    }
    if shape.aqm == "ecn":
        figures[metrics.ECN_MARKS] = _percent(whole.marked, whole.forwarded)
    if shape.competitor:
        figures[metrics.FLOW_SHARE] = _percent(whole.bytes, whole.bytes + whole.competitor_bytes)

    joined = math.ceil(count / MAX_POINTS)
    values = _of_link(steps, joined, step_s)
    if not shape.competitor:
        del values[metrics.TCP_GOODPUT.name]
    if shape.aqm != "ecn":
        del values[metrics.MARK_RATE.name]
    if sender.report and sender.report.congestion:
        zero_unix_s, points = link.began_unix_s + first * step_s, math.ceil(count / joined)
        values |= _of_sender(sender.report, zero_unix_s, joined * step_s, points)
    rounded = {name: tuple(map(_rounded, own)) for name, own in values.items()}
    told = {
        "metrics": sample.metrics | {metric.name: value for metric, value in figures.items()},
        "series": Series(step_s=round(joined * step_s, 6), values=rounded),
    }
    tcp_mbps = _mbps(whole.competitor_bytes, count * step_s) if shape.competitor else None
    is_unmarked = shape.aqm == "ecn" and whole.aqm_drops and not whole.marked
    return dataclasses.replace(
        verdict,
        sample=sample.model_copy(update={**told, "tcp_goodput_mbps": tcp_mbps}),
        warnings=(*verdict.warnings, *[UNMARKED] * bool(is_unmarked)),
    )


def _began_s(evidence: Evidence, history: History, duration_s: float) -> float:
    """When the sample's clock started, on the link's. A download's stopped at its last bytes."""
    if (report := evidence.client.report) and report.perf:
        return report.launch_unix_s + report.perf.began_ns / 1e9 - evidence.link.began_unix_s
    totals = [0, *itertools.accumulate(step.bytes for step in history.steps)]
    ended = next(n for n, total in enumerate(totals) if total >= totals[-1] - MARGIN_BYTES)
    return ended * history.step_ns / 1e9 - duration_s


def _of_link(steps: Sequence[Step], joined: int, step_s: float) -> _Values:
    values: _Values = defaultdict(list)
    for start in range(0, len(steps), joined):
        own = steps[start : start + joined]
        step, span_s = _total(own), len(own) * step_s
        for metric, value in (
            (metrics.GOODPUT, _mbps(step.bytes, span_s)),
            (metrics.TCP_GOODPUT, _mbps(step.competitor_bytes, span_s)),
            (metrics.QUEUE_DELAY, _queue_delay_ms(step)),
            (metrics.DROP_RATE, step.all_drops / span_s),
            (metrics.MARK_RATE, step.marked / span_s),
        ):
            values[metric.name].append(value)
    return values


def _of_sender(report: EndpointReport, zero_unix_s: float, step_s: float, count: int) -> _Values:
    readings = defaultdict(list)
    for time_ns, window_bytes, rtt_ns in report.congestion or ():
        point = math.floor((report.launch_unix_s - zero_unix_s + time_ns / 1e9) / step_s)
        readings[point].append((window_bytes / KiB, rtt_ns / 1e6))
    return {
        metric.name: [
            statistics.fmean(each[place] for each in readings[point]) if readings[point] else None
            for point in range(count)
        ]
        for place, metric in enumerate((metrics.WINDOW, metrics.RTT))
    }


def _total(steps: Sequence[Step]) -> Step:
    return Step(**{name: sum(getattr(step, name) for step in steps) for name in Step.model_fields})


def _queue_delay_ms(step: Step) -> float | None:
    return step.waited_ns / step.forwarded / 1e6 if step.forwarded else None


def _mbps(size: int, span_s: float) -> float:
    return 8 * size / span_s / 1e6


def _percent(part: int, whole: int) -> float:
    return 100 * part / whole if whole else 0


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.4g}")
