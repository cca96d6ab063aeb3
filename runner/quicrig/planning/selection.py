"""Resolves the names on a command line into what they stand for, and a cell back into names."""

import dataclasses
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from quicrig.basics.errors import UsageError, unknown
from quicrig.evidence import Role
from quicrig.planning.catalog import load_tests, select_tests
from quicrig.planning.cell import Cell
from quicrig.planning.profiles import Profile, load_profile
from quicrig.planning.settings import Settings, combinations, for_test
from quicrig.results.keys import Shard, parse_shard
from quicrig.results.model import Selection
from quicrig.stacks.entries import (
    DATAPATHS,
    Entry,
    Stack,
    stacks_of,
    tuned_labels,
    with_sources,
)
from quicrig.stacks.stack_files import load_entries
from quicrig.testcase import TestCase


@dataclass(frozen=True)
class Lineup:
    servers: list[Stack]
    clients: list[Stack]
    # Servers with their clients.
    pairs: list[tuple[Stack, Stack]]

    @property
    def entries(self) -> dict[str, Entry]:
        """Those of the stacks that meet."""
        return {stack.entry.name: stack.entry for pair in self.pairs for stack in pair}


@dataclass(frozen=True)
class Choice:
    """A selection whose names and files have all been looked up, and found in order."""

    selection: Selection
    # Every one that could have been named.
    entries: Mapping[str, Entry]
    lineup: Lineup
    tests: list[TestCase]
    # A set for each combination of the swept values.
    settings: Sequence[Settings]
    profile: Profile
    shard: Shard

    @property
    def idle_settings(self) -> list[str]:
        """Those that concern none of the tests."""
        concerning = {key for test in self.tests for key in for_test(self.settings[0], test)}
        return [key for key in self.settings[0] if key not in concerning]

    def with_entries(self, entries: Mapping[str, Entry]) -> "Choice":
        """For when their images have told what they offer."""
        return dataclasses.replace(self, entries=entries, lineup=_line_up(self.selection, entries))


def choose(selection: Selection, entries: Mapping[str, Entry] | None = None) -> Choice:
    """It asks Docker for nothing, so a mistake shows at once."""
    entries = entries_of(selection) if entries is None else entries
    return Choice(
        selection,
        entries,
        _line_up(selection, entries),
        select_tests(selection.tests, load_tests(map(Path, selection.testcases))),
        combinations(selection.settings, selection.sweeps),
        load_profile(selection.profile),
        parse_shard(selection.shard) if selection.shard else Shard(),
    )


def _line_up(selection: Selection, entries: Mapping[str, Entry]) -> Lineup:
    stacks = stacks_of(entries)
    servers = select_stacks("server", selection.servers, stacks, selection.must_include)
    clients = select_stacks("client", selection.clients, stacks, selection.must_include)
    pairs = [(server, client) for client in clients for server in servers]
    if selection.same_stack and not (pairs := [(s, c) for s, c in pairs if s.name == c.name]):
        raise UsageError("no stack is both a server and a client here, so none can meet itself.")
    if wanted := selection.must_include:
        if wanted not in stacks:
            wanted = next((name for name in stacks if name.casefold() == wanted.casefold()), wanted)
        if wanted not in stacks:
            raise unknown("stack", wanted, stacks)
        pairs = [pair for pair in pairs if wanted in (stack.name for stack in pair)]
        if not pairs:
            raise UsageError(f"no selected pair includes {wanted!r}. Add it to -s or -c.")
    return Lineup(servers, clients, pairs)


def select_stacks(
    role: Role, names: Sequence[str], stacks: Mapping[str, Stack], included: str = ""
) -> list[Stack]:
    """With no names, every stack that has the role. One that needs naming must be `included`."""
    able = {name: stack for name, stack in stacks.items() if role in stack.entry.roles}
    by_folded = {name.casefold(): name for name in stacks}
    chosen = {}
    for word in names:
        name = word if word in stacks else by_folded.get(word.casefold())
        if name is None:
            raise unknown("stack", word, able)
        if name not in able:
            raise UsageError(f"{name!r} cannot be a {role}. Choose from: {', '.join(able)}.")
        chosen[name] = able[name]
    return [*chosen.values()] or [
        stack
        for name, stack in able.items()
        if not stack.must_be_named or name.casefold() == included.casefold()
    ]


def entries_of(selection: Selection) -> dict[str, Entry]:
    """An imported image is taken to have the datapaths named for it, until its labels are read."""
    file = Path(selection.implementations) if selection.implementations else None
    named = {*selection.servers, *selection.clients, selection.must_include}
    entries = load_entries(file, selection.replacements, selection.upstream_images, named)
    entries = with_sources(entries, selection.sources)
    for name, entry in entries.items():
        assumed = [d for d in DATAPATHS if Stack(entry, d).name in named - entries.keys()]
        if assumed and not entry.is_built_in:
            entries[name] = dataclasses.replace(entry, labels=tuned_labels(["udp", *assumed]))
    return entries


def command_for(selection: Selection, cell: Cell, seed: int) -> str:
    words = ["quicrig", "run", "-s", cell.server.name, "-c", cell.client.name, "-t", cell.test.name]
    settings = cell.settings if cell.is_direct else {**cell.settings, "seed": str(seed)}
    options = {
        "--set": [f"{key}={value}" for key, value in settings.items()],
        "--profile": [selection.profile] if cell.is_direct else [],
        "--collect": cell.collect,
        "--implementations": [selection.implementations] if selection.implementations else [],
        "-r": selection.replacements,
        "--source": selection.sources,
        "--testcases": selection.testcases,
        "--pin": [selection.pin] if selection.pin else [],
    }
    words += [w for flag, values in options.items() for v in values for w in (flag, v)]
    return shlex.join(words + (["--upstream-images"] if selection.upstream_images else []))
