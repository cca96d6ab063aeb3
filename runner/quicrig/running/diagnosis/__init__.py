"""From the evidence of an attempt that failed to its cause. No I/O.

A check's reason already names the side that broke a rule. A timeout, a client's exit status or a
missing download names only where the failure showed. For those, `wire` reads the captures: `ledger`
works out how far a connection got, `debts` whose move it was, and `stalls`, `closes` and `answers`
what each side did about it. What a side said as it crashed then makes the finding precise.

A side is named only on grounds that rule out its peer. Otherwise the reason says what was seen.
"""

import re

from quicrig.evidence import ROLES, Role
from quicrig.results.causes import cause_in, is_symptom
from quicrig.results.model import Cause
from quicrig.running import crashes
from quicrig.running.diagnosis.scene import Finding, Scene
from quicrig.running.diagnosis.wire import read_wire, server_ending

__all__ = ["Scene", "diagnose"]

# Some clients give up by way of a panic or an exception.
_GIVING_UP = re.compile(r"time[ds]?[ _-]?out|connection ?(error|refused|reset|closed|lost)", re.I)
_EXIT = re.compile(r"server (exited|did not answer a \w+( Negotiation)? probe)")
_CLOSE = re.compile(r"(server|client) closed with ")
_LAST_OUTPUT = "; its last output: "


def diagnose(symptom: str, scene: Scene) -> tuple[str, Cause]:
    """Returns the attempt's reason and its cause. `symptom` is the reason of its verdict."""
    if _CLOSE.match(symptom):
        # The files arrived, so only that close is to be explained.
        seen = read_wire(scene)
        finding = seen if _CLOSE.search(str(seen)) else Finding(None, f"the {symptom}")
        summary = cause_in(finding.headline).summary
        return str(finding), Cause(side=finding.side, summary=summary, symptom=symptom)
    if is_symptom(symptom):
        finding = _with_crashes(read_wire(scene), scene)
    elif _EXIT.match(symptom) and (crash := _crash_of("server", scene)):
        finding = crash.and_then(server_ending(scene))
    else:
        return symptom, cause_in(symptom)
    if finding.side and finding.summary.startswith(f"{finding.side} crashed"):
        # Those words are a crash's afterthoughts, or its peer's complaint.
        symptom = symptom.partition(_LAST_OUTPUT)[0]
    cause = Cause(side=finding.side, summary=finding.headline, symptom=symptom)
    return f"{finding}; {symptom}", cause


def _with_crashes(seen: Finding, scene: Scene) -> Finding:
    """The wire goes first: a crash may be no more than the answer to a peer's fault."""
    suspects = [role for role in ROLES if scene.endings[role].status or not seen.clears_both]
    for role in [seen.side] if seen.side else suspects:
        crash = _crash_of(role, scene)
        if crash and (seen.side or role == "server" or not _GIVING_UP.search(crash.summary)):
            return crash.and_then(seen)
    return seen


def _crash_of(role: Role, scene: Scene) -> Finding | None:
    ending = scene.endings[role]
    texts = {"on its console": ending.plain_output}
    texts |= {f"in /logs/{name}": text for name, text in ending.logs.items()}
    for place, text in texts.items():
        if line := crashes.telling_line(text):
            return Finding(role, f'{role} crashed, and said "{line}"', place=place)
    cause = crashes.cause_in_status(ending.status or 0)
    return Finding(role, f"{role} crashed with {cause}") if cause else None
