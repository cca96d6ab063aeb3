"""Gets the images that a run needs: other people's before it is planned, and ours after."""

import dataclasses
from collections.abc import Iterable, Mapping

from quicrig.basics.progress import Progress
from quicrig.evidence import ROLES
from quicrig.hosts.docker import Docker
from quicrig.planning.plan import Plan
from quicrig.planning.selection import Choice
from quicrig.stacks.entries import Entry
from quicrig.stacks.images import (
    INFRASTRUCTURE,
    Builder,
    Recipe,
    prover_recipe,
    recipe_of,
    shaper_recipe,
)
from quicrig.stacks.pinning import pinned
from quicrig.stacks.pulling import inspected


def with_their_images(
    choice: Choice, settled: Mapping[str, Entry], docker: Docker, progress: Progress
) -> Choice:
    """Those of the whole matrix: shards that saw different labels would divide different ones."""
    pins, used = choice.pins, choice.lineup.entries
    docker.engine_version()
    _ = docker.compose_command
    entries = pinned(choice.entries, pins, used, docker, lambda note: progress.say(f"note: {note}"))
    entries |= {name: e for name, e in settled.items() if _is_of(e, choice.entries.get(name))}
    entries = inspected(entries, docker, pull=used)
    unbuilt = (entries[name] for name in used if not entries[name].found)
    if folders := {entry.name: entry for entry in unbuilt if entry.is_built_in and entry.folder}:
        entries |= _built(folders, [INFRASTRUCTURE["base"]], docker, progress)
    return choice.with_entries(entries)


def _is_of(settled: Entry, entry: Entry | None) -> bool:
    """Two parts may give one name to different stacks."""
    return entry is not None and (settled.image, settled.folder) == (entry.image, entry.folder)


def with_our_images(plan: Plan, docker: Docker, progress: Progress) -> Plan:
    """Only those that a cell of this shard runs."""
    cells = [cell for cell in plan.cells if not cell.skip_reason]
    entries = (cell.stack(role).entry for cell in cells for role in ROLES)
    ours = {entry.name: entry for entry in entries if entry.is_built_in and not entry.found}
    names = ["base", "tools"]
    names += ["sim"] if any(not cell.is_direct for cell in cells) else []
    names += ["perf"] if any("perf" in cell.collect for cell in cells) else []
    is_on_cards = plan.choice.profile.is_on_cards and any(cell.is_direct for cell in cells)
    infrastructure = [INFRASTRUCTURE[name] for name in names] + [prover_recipe()] * is_on_cards
    infrastructure += [shaper_recipe()] if any(cell.shape for cell in cells) else []
    return plan.with_images(_built(ours, infrastructure, docker, progress))


def _built(
    entries: Mapping[str, Entry], others: Iterable[Recipe], docker: Docker, progress: Progress
) -> dict[str, Entry]:
    images = Builder(docker, progress).ensure([*others, *map(recipe_of, entries.values())])
    return {
        name: dataclasses.replace(entry, found=images[name], labels=images[name].labels)
        for name, entry in entries.items()
    }
