"""Gives a run the very images that an earlier run had."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

from quicrig.basics.errors import UsageError
from quicrig.hosts.docker import Docker
from quicrig.results.model import Selection, StackInfo, load_run
from quicrig.stacks.entries import DATAPATHS, Entry, Stack
from quicrig.stacks.images import LOCAL_PREFIX
from quicrig.stacks.stack_files import require_image_name, spelt_as_in


def registry_digests(digests: Iterable[str]) -> tuple[str, ...]:
    """The containerd image store makes up a digest for every name, pushed or not.

    Nobody can have pushed one of our own names, or one without a slash.
    """
    return tuple(d for d in digests if "/" in d and not d.startswith(LOCAL_PREFIX))


def load_pins(selection: Selection, entries: Mapping[str, Entry]) -> dict[str, StackInfo | None]:
    """By entry, with None where the earlier run has no image for it.

    What the user names with -r or builds from a folder is under test, and is left out.
    """
    if not selection.pin:
        return {}
    stacks = load_run(Path(selection.pin)).stacks
    recorded = {name: stack for name, stack in stacks.items() if stack.image_id}
    if not recorded:
        raise UsageError(f"--pin: {selection.pin} records no image. Name a run that quicrig made.")
    for name, stack in recorded.items():
        for reference in (stack.image_id, *stack.image_digests):
            require_image_name(reference, f"{selection.pin}: the stack {name!r}")
    replaced = {
        spelt_as_in(entries, item.rpartition("=")[0].strip()) for item in selection.replacements
    }
    return {
        name: next(filter(None, (recorded.get(Stack(entry, d).name) for d in DATAPATHS)), None)
        for name, entry in entries.items()
        if not (name in replaced or entry.folder or entry.source or entry.baseline_of)
    }


def pinned(
    entries: Mapping[str, Entry],
    pins: Mapping[str, StackInfo | None],
    used: Collection[str],
    docker: Docker,
    say: Callable[[str], None],
) -> dict[str, Entry]:
    result = dict(entries)
    for name, earlier in pins.items():
        if name not in used:
            continue
        if earlier is None:
            say(f"{name} is not pinned: the earlier run has no image of it")
            continue
        entry = _with_earlier_image(entries[name], earlier, docker)
        if entry.problem and entries[name].is_built_in and entries[name].image == earlier.image:
            # Unlike any other stack, it can be made again from the sources that quicrig pins.
            say(f"{name} is not pinned: quicrig builds it, and the earlier build is not here")
        else:
            result[name] = entry
            say(entry.problem or f"{name} is pinned to {earlier.image_id}")
    return result


def _with_earlier_image(entry: Entry, earlier: StackInfo, docker: Docker) -> Entry:
    image, refusal = docker.image(earlier.image_id), "it came from no registry"
    for digest in registry_digests(earlier.image_digests):
        if image is None:
            refusal = docker.pull(digest)
            image = docker.image(digest)
            if digest.endswith(earlier.image_id):
                refusal = f"its engine did not say whether it was ever pushed ({refusal})"
    entry = dataclasses.replace(entry, image=earlier.image, is_built_in=False)
    if image:
        return dataclasses.replace(entry, found=image, labels=image.labels)
    problem = (
        f"the image {earlier.image_id}, to which {entry.name} is pinned, is missing and cannot "
        f"be pulled: {refusal}"
    )
    return dataclasses.replace(entry, problem=problem)
