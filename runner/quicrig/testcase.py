"""What a test case is: data, and a pure check from evidence to a verdict.

Test authors may rely on the names in `__all__`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from quicrig.evidence import Evidence, Role
from quicrig.results.metrics import GOODPUT, Metric
from quicrig.results.model import Outcome, Sample

__all__ = [
    "DEFAULT_LINK",
    "LINK_OPTIONS",
    "Failed",
    "GiB",
    "Inconclusive",
    "Judgement",
    "KiB",
    "MiB",
    "Outcome",
    "Perf",
    "TestCase",
    "Unsupported",
    "Verdict",
]

KiB = 1 << 10
MiB = 1 << 20
GiB = 1 << 30

LINK_OPTIONS = "--delay=15ms --bandwidth=10Mbps --queue=25"
DEFAULT_LINK = f"simple-p2p {LINK_OPTIONS}"


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome = Outcome.PASSED
    reason: str = ""
    warnings: tuple[str, ...] = ()
    sample: Sample | None = None


class Judgement(Exception):
    """Ends a check early. The message is the cell's reason."""

    outcome: Outcome


class Failed(Judgement):
    """An endpoint broke the rule."""

    outcome = Outcome.FAILED


class Unsupported(Judgement):
    """The endpoints do not offer what the check needs, such as a key log."""

    outcome = Outcome.UNSUPPORTED


class Inconclusive(Judgement):
    """The evidence cannot decide, through no fault of the endpoints."""

    outcome = Outcome.ERROR


@dataclass(frozen=True)
class Perf:
    """What a tuned client does on a direct link in place of downloads."""

    workload: Literal["upload", "requests", "handshakes", "idle"]
    # The settings that the test takes, each with its default, or with "" if it has none.
    settings: Mapping[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, kw_only=True)
class TestCase:
    __test__ = False  # Not one of pytest's.

    name: str
    abbreviation: str
    description: str
    check: Callable[[Evidence], Verdict]
    # The sizes of the files to fetch, in bytes. With none, the client gets one URL with no path.
    files: tuple[int, ...]
    # Upstream's scenario string, or None for the profile's direct link.
    scenario: str | None = DEFAULT_LINK
    # The endpoints' TESTCASE, and the server's where it differs.
    testcase: str = "transfer"
    server_testcase: str | None = None
    host: str = "server4"
    timeout_s: float = 60
    # The usual time on the wire, for ordering cells and for the time remaining.
    expected_s: float = 1
    # Set for a measurement, whose check returns a sample.
    repetitions: int | None = None
    # What its samples hold. The first is the headline, which tables show and the gate judges.
    metrics: tuple[Metric, ...] = (GOODPUT,)
    file_name_length: int | None = None
    # Nine certificates, of about 10 kB in all.
    long_chain: bool = False
    # A kernel TCP flow towards the client competes for the link.
    kernel_tcp: bool = False
    # No connection can come about, so the check decides even if the client fails or times out.
    client_may_fail: bool = False
    # The check wants only the handshake from the right capture, so only its start is dissected.
    skims_right_capture: bool = False
    # On a direct link: its one file may be of any size, and its check does without /downloads.
    is_bulk: bool = False
    # Such a test runs only when it is named. An upload has the size of its one file.
    perf: Perf | None = None

    @property
    def is_measurement(self) -> bool:
        return self.repetitions is not None

    def testcase_for(self, role: Role) -> str:
        return (self.server_testcase if role == "server" else None) or self.testcase
