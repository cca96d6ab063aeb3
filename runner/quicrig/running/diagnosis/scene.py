"""What a diagnosis is given, and what each of its steps gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from quicrig.checks import cite, peer_of
from quicrig.evidence import Evidence, Role
from quicrig.running.judge import Ending
from quicrig.trace.passages import Passage

UNDECIDED = "cannot tell which side is at fault"


@dataclass(frozen=True)
class Scene:
    # The client's TESTCASE.
    testcase: str
    endings: Mapping[Role, Ending]
    evidence: Evidence
    passages: Sequence[Passage]
    # When the client exited, or its time was up.
    ended_unix_s: float
    # Why there are no captures, if there are none.
    lack: str = ""


@dataclass(frozen=True)
class Finding:
    side: Role | None
    # It begins with the side, if there is one, and is the same wherever the cause is.
    summary: str
    detail: str = ""
    where: str = ""
    # Of a quotation in the summary.
    place: str = ""
    # Both sides were doing their part, so what either logged on the way is beside the point.
    clears_both: bool = False

    @property
    def headline(self) -> str:
        return self.summary if self.side else f"{UNDECIDED}: {self.summary}"

    def and_then(self, seen: "Finding") -> "Finding":
        """With what the captures show of it."""
        if not seen.where:
            return self
        shown = f"the captures show that {'the ' * bool(seen.side)}{seen.summary}"
        return replace(self, detail=": ".join(filter(None, (shown, seen.detail))), where=seen.where)

    def __str__(self) -> str:
        said = f"{self.headline} {self.place}".rstrip()
        said += (
            f"{'; ' if self.place or not self.side else ': '}{self.detail}" if self.detail else ""
        )
        return f"{said} ({self.where})" if self.where else said


def cite_passages(beside: Role, passages: Sequence[Passage]) -> str:
    """From the first to the last. A datagram that was lost is only in its sender's capture."""
    for role in (beside, peer_of(beside)):
        found = [datagram for each in passages if (datagram := each.beside(role))]
        if found:
            numbered = sorted(found, key=lambda datagram: datagram.frame_number)
            return cite(role, numbered[0], numbered[-1])
    return ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def seconds(duration_s: float) -> str:
    return f"{duration_s:.0f} s" if duration_s >= 10 else f"{duration_s:.1f} s"
