"""Errors that end a command with one message, divided by whose move it is."""

import difflib
from collections.abc import Iterable


class QuicrigError(Exception):
    exit_status = 3


class UsageError(QuicrigError):
    """A bad command line or input file. Nothing has been started."""

    exit_status = 2


class HostError(QuicrigError):
    """quicrig or the machine is at fault."""


class FatalHostError(HostError):
    """Every further cell would meet the same fault, so the run ends."""


class Interrupted(Exception):
    """The run is being stopped, and what was under way does not count."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """The fix for an unknown name: the nearest valid one, and all of them."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.4)
    guess = f"Did you mean '{by_folded[nearest[0]]}'? " if nearest else ""
    return f"{guess}Choose from: {', '.join(by_folded.values())}."


def unknown(kind: str, name: str, known: Iterable[str]) -> UsageError:
    return UsageError(f"unknown {kind} {name!r}. {did_you_mean(name, known)}")
