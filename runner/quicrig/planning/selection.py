"""Resolves the names on a command line into what they stand for, and a cell back into names."""

import dataclasses
import math
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from quicrig.basics.errors import UsageError, unknown
from quicrig.evidence import Role
from quicrig.planning.catalog import load_tests, select_tests
from quicrig.planning.cell import Cell
from quicrig.planning.known_failures import KnownFailure, load_known_failures, misspelt_names
from quicrig.planning.profiles import Profile, load_profile
from quicrig.planning.settings import Choices, for_test, read_choices
from quicrig.planning.shaping import require_queues
from quicrig.planning.workloads import require_sensible
from quicrig.results.keys import Shard, parse_shard
from quicrig.results.model import Selection, StackInfo
from quicrig.stacks.entries import (
    DATAPATHS,
    Entry,
    Stack,
    stacks_of,
    tuned_labels,
    with_sources,
)
from quicrig.stacks.pinning import load_pins
from quicrig.stacks.stack_files import load_entries, spelt_as_in, with_baselines
from quicrig.testcase import TestCase

# Starts of the endpoints in one run, with all its shards. The record of more would be too large.
MAX_ATTEMPTS = 100_000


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

    @property
    def baseline_names(self) -> set[str]:
        return {stack.name for stack in (*self.servers, *self.clients) if stack.entry.baseline_of}


@dataclass(frozen=True)
class Choice:
    """A selection whose names and files have all been looked up, and found in order."""

    selection: Selection
    # Every one that could have been named.
    entries: Mapping[str, Entry]
    lineup: Lineup
    tests: list[TestCase]
    settings: Choices
    profile: Profile
    shard: Shard
    known: Sequence[KnownFailure]
    pins: Mapping[str, StackInfo | None]
    # On what was written, and has no effect.
    notes: Sequence[str]

    def with_entries(self, entries: Mapping[str, Entry]) -> "Choice":
        """For when their images have told what they offer."""
        return dataclasses.replace(self, entries=entries, lineup=_line_up(self.selection, entries))


def choose(selection: Selection, entries: Mapping[str, Entry] | None = None) -> Choice:
    """It asks Docker for nothing, so a mistake shows at once."""
    entries = entries_of(selection) if entries is None else entries
    every_test = load_tests(map(Path, selection.testcases))
    lineup, tests = _line_up(selection, entries), select_tests(selection.tests, every_test)
    settings = read_choices(selection.settings, selection.sweeps)
    require_sensible(settings, tests)
    profile = load_profile(selection.profile)
    require_queues(settings, tests, profile.mtu)
    _require_within_limit(len(lineup.pairs) * sum(_attempts(test, settings) for test in tests))
    if selection.baselines and (unused := {"precision", "retakes"} & settings.keys()):
        raise UsageError(
            f"with --baseline, a cell is repeated until it can be judged. Leave out {min(unused)}."
        )
    known = load_known_failures(selection.known_failures)
    return Choice(
        selection,
        entries,
        lineup,
        tests,
        settings,
        profile,
        parse_shard(selection.shard) if selection.shard else Shard(),
        known,
        load_pins(selection, entries),
        [*_idle_settings(settings, tests), *misspelt_names(known, stacks_of(entries), every_test)],
    )


def _idle_settings(settings: Choices, tests: Sequence[TestCase]) -> Iterator[str]:
    concerning = {key for test in tests for key in for_test(settings, test)}
    for key in settings:
        if key not in concerning:
            yield f"the setting {key} concerns none of the selected tests"


def _attempts(test: TestCase, settings: Choices) -> int:
    """For one pair, worked out without making the cells."""
    own = for_test(settings, test)
    counts = [int(count) for count in own.pop("repetitions", [str(test.repetitions or 1)])]
    most = [int(count) for count in own.get("max_repetitions", ()) if "precision" in own]
    warmups = max(map(int, own.get("warmup", ())), default=0)
    return math.prod(map(len, own.values())) * sum(max([n, *most]) + warmups for n in counts)


def _require_within_limit(attempts: int) -> None:
    if attempts > MAX_ATTEMPTS:
        raise UsageError(
            f"this run would start its endpoints {attempts:,} times or more, and the limit is "
            f"{MAX_ATTEMPTS:,}. Select fewer stacks, tests, swept values or repetitions."
        )


def _line_up(selection: Selection, entries: Mapping[str, Entry]) -> Lineup:
    stacks = stacks_of(entries)
    wanted = spelt_as_in(stacks, selection.must_include)
    if wanted and wanted not in stacks:
        raise unknown("stack", wanted, stacks)
    servers = select_stacks("server", selection.servers, stacks, wanted)
    clients = select_stacks("client", selection.clients, stacks, wanted)
    by_name = {server.name: [server] for server in servers}

    def servers_for(client: Stack) -> list[Stack]:
        is_open = wanted in ("", client.name)
        if selection.same_stack:
            return by_name.get(client.name, []) if is_open else []
        return servers if is_open else by_name.get(wanted, [])

    _require_within_limit(count := sum(len(servers_for(client)) for client in clients))
    if not count and wanted:
        raise UsageError(f"no selected pair includes {wanted!r}. Add it to -s or -c.")
    if not count and selection.same_stack:
        raise UsageError("no stack is both a server and a client here, so none can meet itself.")
    pairs = [(server, client) for client in clients for server in servers_for(client)]
    return _with_baselines(Lineup(servers, clients, pairs), entries)


def _with_baselines(plain: Lineup, entries: Mapping[str, Entry]) -> Lineup:
    """Each stack and each pair is followed by its like with the earlier images, if it has any."""
    earlier = {entry.baseline_of: entry for entry in entries.values() if entry.baseline_of}
    for name in earlier.keys() - plain.entries.keys():
        raise UsageError(f"--baseline: no selected pair includes {name!r}. Add it to -s or -c.")

    def before(stack: Stack) -> Stack:
        entry = earlier.get(stack.entry.name)
        return Stack(entry, stack.datapath) if entry else stack

    def doubled(stacks: Sequence[Stack]) -> list[Stack]:
        return [*{each.name: each for stack in stacks for each in (stack, before(stack))}.values()]

    pairs = {
        (server.name, client.name): (server, client)
        for pair in plain.pairs
        for server, client in (pair, map(before, pair))
    }
    return Lineup(doubled(plain.servers), doubled(plain.clients), [*pairs.values()])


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
    """Until its labels are read, an imported image is taken to have the datapaths named for it.

    A baseline is taken to be like its stack.
    """
    file = Path(selection.implementations) if selection.implementations else None
    named = {*selection.servers, *selection.clients, selection.must_include}
    entries = load_entries(file, selection.replacements, selection.upstream_images, named)
    entries = with_sources(entries, selection.sources)
    for name, entry in entries.items():
        assumed = [d for d in DATAPATHS if Stack(entry, d).name in named - entries.keys()]
        if assumed and not entry.is_built_in:
            entries[name] = dataclasses.replace(entry, labels=tuned_labels(["udp", *assumed]))
    entries = with_baselines(entries, selection.baselines)
    for name, entry in entries.items():
        if entry.baseline_of:
            entries[name] = dataclasses.replace(entry, labels=entries[entry.baseline_of].labels)
    return entries


def command_for(selection: Selection, cell: Cell, seed: int) -> str:
    server, client = cell.server.judged_name, cell.client.judged_name
    words = ["quicrig", "run", "-s", server, "-c", client, "-t", cell.test.name]
    earlier = (cell.server.entry, cell.client.entry)
    swaps = {f"{entry.baseline_of}={entry.image}": "" for entry in earlier if entry.baseline_of}
    settings = {**cell.settings, "seed": str(seed)} if cell.has_emulated_link else cell.settings
    options = {
        "--set": [f"{key}={value}" for key, value in settings.items()],
        "--profile": [selection.profile] if cell.is_direct else [],
        "--collect": cell.collect,
        "--implementations": [selection.implementations] if selection.implementations else [],
        "-r": (*selection.replacements, *swaps),
        "--source": selection.sources,
        "--testcases": selection.testcases,
        "--pin": [selection.pin] if selection.pin else [],
    }
    words += [w for flag, values in options.items() for v in values for w in (flag, v)]
    return shlex.join(words + (["--upstream-images"] if selection.upstream_images else []))
