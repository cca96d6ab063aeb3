"""What `-s`, `-c` and `-i` mean for an experiment, whose parts name stacks of their own. No I/O."""

from collections.abc import Mapping, Sequence

from quicrig.basics.errors import UsageError
from quicrig.results.model import Selection
from quicrig.stacks.entries import DATAPATHS

NARROWING = {"servers", "clients", "must_include"}


def narrowed(parts: Mapping[str, Selection], given: Selection) -> dict[str, Selection]:
    """A name picks its stack from each part, on whichever datapaths the part has it.

    A name that no part has takes the place of their stacks. A part with no pair left is dropped.
    """
    kept = {}
    for name, part in parts.items():
        told: dict[str, object] = {}
        for role in ("servers", "clients"):
            if words := getattr(given, role):
                everywhere = [stack for each in parts.values() for stack in getattr(each, role)]
                told[role] = _picked(words, getattr(part, role), everywhere)
        if not all(told.values()):
            continue
        part = part.model_copy(update=told)
        if given.must_include:
            everywhere = [s for each in parts.values() for s in (*each.servers, *each.clients)]
            own = (*part.servers, *part.clients) if part.servers and part.clients else ()
            if not (matches := _picked([given.must_include], own, everywhere)):
                continue
            part = part.model_copy(update={"must_include": min(matches, key=len)})
        kept[name] = part
    if not kept:
        raise UsageError("no part of the experiment has a pair of the stacks that you name.")
    return kept


def _picked(words: Sequence[str], own: Sequence[str], everywhere: Sequence[str]) -> tuple[str, ...]:
    """With no stacks of its own, a part has them all."""

    def among(word: str, stacks: Sequence[str]) -> list[str]:
        spellings = {word.casefold(), *(f"{word.casefold()}-{each}" for each in DATAPATHS)}
        return [stack for stack in stacks if stack.casefold() in spellings]

    picked = (among(word, own) if own and among(word, everywhere) else [word] for word in words)
    return tuple(dict.fromkeys(stack for stacks in picked for stack in stacks))
