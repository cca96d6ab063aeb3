"""`bulkgoodput`: one large file over one connection on a direct link."""

from quicrig.checks import (
    MOST_BYTES_PER_BYTE,
    Witness,
    described,
    inside_transfer,
    require_files,
    require_witnessed,
)
from quicrig.evidence import Content, Endpoint, Evidence, LinkCounters, Transfer
from quicrig.results import Sample
from quicrig.testcase import Failed, GiB, Inconclusive, KiB, MiB, TestCase, Verdict

MIN_SAMPLING_PERIODS = 100
# For a client that does not tell its own.
ASSUMED_WINDOW_BYTES = 16 * MiB
UNWITNESSED = (
    "only the client timed the transfer, since the link has no counters and the server does not "
    "report `sent`"
)
# Beyond what memory itself delivers to one core.
IMPOSSIBLE_BPS = 400e9
# The most that the kernel merges into what it counts as one packet.
LARGEST_PACKET_BYTES = 64 * KiB
# A client may knock on TCP's port, or learn there of HTTP/3.
STRAY_TCP_SEGMENTS = 32


def check(evidence: Evidence) -> Verdict:
    [(name, content)] = evidence.files.items()
    sink, counters = evidence.settings["sink"], evidence.link_counters
    checks, warnings = [], []
    if sink == "file":
        require_files(evidence)
        checks.append("file")
    if counters is not None:
        warnings += _require_bytes_on_link(counters, content, evidence.link.has_dropped)
        checks.append("link-bytes")
    _require_udp(evidence.client, content)

    if report := evidence.client.report:
        transfer = _require_reported(report.transfer, name, content, sink)
        duration_s = transfer.elapsed_ns / 1e9
        checks += ["digest"] if sink == "hash" else []
        _require_possible(duration_s, content, evidence.client)
        checks.append("lifetime")
        if witness := _witness(evidence, content):
            window = report.effective.get("largest_window", report.effective.get("window", ""))
            window_bytes = int(window) if window.isdecimal() else ASSUMED_WINDOW_BYTES
            require_witnessed(duration_s, content.size, window_bytes, witness)
            checks.append("link-time" if counters else "server-time")
        else:
            warnings.append(UNWITNESSED)
        period_ms = None
    elif counters is not None:
        duration_s, period_ms = _sampled_duration_s(counters), counters.period_s * 1000
    else:
        raise Inconclusive("a stock client cannot be timed on a link that has no counters")
    sample = Sample(
        goodput_mbps=content.size * 8 / duration_s / 1e6,
        clock="client" if report else "link-counters",
        bytes=content.size,
        duration_s=duration_s,
        verified=sink != "none",
        checks=tuple(checks),
        sampling_period_ms=period_ms,
        server=described(evidence.server),
        client=described(evidence.client),
    )
    return Verdict(sample=sample, warnings=tuple(warnings))


def _require_bytes_on_link(counters: LinkCounters, content: Content, is_lossy: bool) -> list[str]:
    received = counters.readings[-1][1] - counters.readings[0][1]
    if received < content.size:
        raise Failed(
            f"client's interface received {received:,} bytes, less than the file's {content.size:,}"
        )
    if received <= MOST_BYTES_PER_BYTE * content.size + LARGEST_PACKET_BYTES:
        return []
    surplus = f"client's interface received {received:,} bytes for a file of {content.size:,}"
    if not is_lossy:
        raise Failed(f"{surplus}, so the time is not that of one download")
    # MsQuic repeats all that lies between two losses. What that costs is part of the figure.
    return [f"{surplus}, so the server repeated much that was not lost"]


def _require_udp(client: Endpoint, content: Content) -> None:
    if (received := client.received) is None:
        return
    if received.tcp_segments > STRAY_TCP_SEGMENTS:
        raise Failed(
            f"client received {received.tcp_segments:,} TCP segments from the link, "
            "but QUIC must carry the whole file"
        )
    if not client.polls and received.udp_datagrams * LARGEST_PACKET_BYTES < content.size:
        raise Failed(
            f"client received {received.udp_datagrams:,} UDP datagrams, too few for QUIC to have "
            f"carried {content.size:,} bytes"
        )


def _require_reported(
    transfer: Transfer | None, name: str, content: Content, sink: str
) -> Transfer:
    if transfer is None or [file.name for file in transfer.files] != [name]:
        raise Failed(f"client's report does not list exactly the requested file, {name}")
    [file] = transfer.files
    if file.bytes != content.size:
        raise Failed(f"client received {file.bytes:,} bytes of a file of {content.size:,}")
    if sink == "hash" and (file.xxh3_128 or "").lower() != content.xxh3_128:
        raise Failed(
            f"the download differs from the file: its XXH3-128 digest is {file.xxh3_128}, "
            f"not {content.xxh3_128}"
        )
    return transfer


def _require_possible(duration_s: float, content: Content, client: Endpoint) -> None:
    claim = f"client reported a transfer of {duration_s:.6f} s"
    if duration_s <= content.size * 8 / IMPOSSIBLE_BPS:
        raise Failed(f"{claim} for {content.size:,} bytes, which no link delivers")
    if duration_s > client.lifetime_s:
        raise Failed(f"{claim}, but it ran for only {client.lifetime_s:.3f} s")


def _witness(evidence: Evidence, content: Content) -> Witness | None:
    """The kernel's counters come first, since both roles may be one image with one faulty clock."""
    if evidence.link_counters:
        return Witness("its interface was receiving", evidence.link_counters.readings)
    if not (sent := evidence.server.report and evidence.server.report.sent):
        return None
    if (total := sent[-1][1] - sent[0][1]) < content.size:
        raise Failed(f"server reported {total:,} bytes sent, less than the file's {content.size:,}")
    return Witness("the server was sending", [(time_ns / 1e9, total) for time_ns, total in sent])


def _sampled_duration_s(counters: LinkCounters) -> float:
    """From the last reading before the transfer to the first one after it."""
    inside, readings = inside_transfer(counters.readings), counters.readings
    duration_s = readings[inside[-1] + 1][0] - readings[inside[0] - 1][0] if inside else 0
    if duration_s < MIN_SAMPLING_PERIODS * counters.period_s:
        raise Inconclusive(
            f"the transfer took {duration_s * 1000:.0f} ms, under {MIN_SAMPLING_PERIODS} sampling "
            f"periods of {counters.period_s * 1000:g} ms. Raise the setting `size`"
        )
    return duration_s


TESTS = [
    TestCase(
        name="bulkgoodput",
        abbreviation="BG",
        description="Goodput of one large download on a direct link, with every byte verified.",
        check=check,
        files=(1 * GiB,),
        scenario=None,
        repetitions=5,
        is_bulk=True,
    )
]
