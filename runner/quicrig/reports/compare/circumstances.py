"""What else differs between two runs, and might explain a difference in results. No I/O."""

from collections.abc import Iterator, Mapping, Sequence

from quicrig.reports.sample_table import flattened
from quicrig.results.model import CellResult, Run, StackInfo
from quicrig.results.redaction import PRIVATE_FIELDS

Matched = Sequence[tuple[CellResult, CellResult]]
_SHORT_ID = len("sha256:") + 12


def changed_circumstances(base: Run, new: Run, matched: Matched) -> list[str]:
    names = dict.fromkeys(name for _, cell in matched for name in (cell.server, cell.client))
    blank = StackInfo()
    notes = [
        note
        for name in names
        if (note := _of_image(name, base.stacks.get(name, blank), new.stacks.get(name, blank)))
    ]
    notes += _of_machines(base, new, matched)
    for before, after in matched:
        if before.samples and after.samples:
            notes += _differences("the way of measuring", _method(before), _method(after))
    if base.imported_from != new.imported_from:
        sources = (run.imported_from or "quicrig" for run in (base, new))
        notes.append(f"the runs come from different runners: {' and '.join(sources)}")
    return [*dict.fromkeys(notes)]


def _of_image(name: str, before: StackInfo, after: StackInfo) -> str:
    """Two engines may give one image different ids, but never different digests."""
    if set(before.image_digests) & set(after.image_digests):
        return ""
    facts = (
        (before.image_id[:_SHORT_ID], after.image_id[:_SHORT_ID]),
        (before.image, after.image),
        (before.version, after.version),
    )
    changes = [f"{old} to {now}" for old, now in facts if old and now and old != now]
    is_same = before.image_id and before.image_id == after.image_id
    return f"the image of {name} changed: {'; '.join(changes)}" if changes and not is_same else ""


def _of_machines(base: Run, new: Run, matched: Matched) -> Iterator[str]:
    hosts = ((before.host or base.host, after.host or new.host) for before, after in matched)
    for old, now in dict.fromkeys(hosts):
        yield from _differences("the hardware", old.model_dump(), now.model_dump())
    for before, after in matched:
        if before.hardware and after.hardware:
            cards = (
                flattened(before.hardware.model_dump()),
                flattened(after.hardware.model_dump()),
            )
            yield from _differences("the hardware", *cards)
    if base.profile and new.profile:
        profiles = [flattened({"name": r.profile, **r.profile_values}) for r in (base, new)]
        defaults = dict.fromkeys((*profiles[0], *profiles[1]), "the default")
        yield from _differences("the hardware profile", *(defaults | p for p in profiles))


def _method(cell: CellResult) -> dict[str, object]:
    sample = cell.samples[0]
    return {"link": cell.link, "clock": sample.clock, "bytes": sample.bytes}


def _differences(
    subject: str, before: Mapping[str, object], after: Mapping[str, object]
) -> Iterator[str]:
    """What one of the runs did not record is no difference."""
    changes = [
        f"another {key}"
        if key.rpartition(".")[2] in PRIVATE_FIELDS
        else f"{key} from {old} to {after[key]}"
        for key, old in before.items()
        if old != after.get(key) and old not in (None, "") and after.get(key) not in (None, "")
    ]
    if changes:
        yield f"{subject} changed: {'; '.join(changes)}"
