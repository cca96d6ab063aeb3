"""Resolves the names on a command line into a plan, and back into a command line."""

import dataclasses
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from quicrig.basics.errors import UsageError, unknown
from quicrig.hosts.docker import Docker
from quicrig.hosts.engine_support import X86_64
from quicrig.planning.catalog import load_tests, select_tests
from quicrig.planning.plan import Cell, plan, select_stacks
from quicrig.planning.profiles import Profile, load_profile
from quicrig.planning.settings import combinations, for_test
from quicrig.planning.shards import cells_of, parse_shard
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
class Plan:
    servers: list[Stack]
    clients: list[Stack]
    tests: list[TestCase]
    profile: Profile
    # Those of this shard, and those of all shards.
    cells: list[Cell]
    matrix: list[Cell]
    # Settings that concern none of the tests.
    idle_settings: list[str]


def make_plan(selection: Selection, entries: Mapping[str, Entry]) -> Plan:
    stacks = stacks_of(entries)
    servers = select_stacks("server", selection.servers, stacks, selection.must_include or "")
    clients = select_stacks("client", selection.clients, stacks, selection.must_include or "")
    tests = select_tests(selection.tests, load_tests(map(Path, selection.testcases)))
    settings = combinations(selection.settings, selection.sweeps)
    profile = load_profile(selection.profile)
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
    idle = [key for key in settings[0] if not any(key in for_test(settings[0], t) for t in tests)]
    matrix = plan(pairs, tests, settings, profile, selection.collect)
    cells = cells_of(parse_shard(selection.shard), matrix) if selection.shard else matrix
    return Plan(servers, clients, tests, profile, cells, matrix, idle)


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


def inspected(
    entries: Mapping[str, Entry], docker: Docker, pull: Collection[str] = ()
) -> dict[str, Entry]:
    """Reads the labels of imported images, pulling those named if need be."""
    result = dict(entries)
    for name, entry in entries.items():
        if entry.is_built_in or entry.found or entry.problem:
            continue
        image, refusal = docker.image(entry.image), ""
        if image is None and name in pull:
            refusal = docker.pull(entry.image)
            image = docker.image(entry.image)
        problem = (
            "" if image else f"the image {entry.image} is missing and cannot be pulled: {refusal}"
        )
        if image and image.architecture not in ("", "386", *X86_64):
            problem = (
                f"the image {entry.image} is built for {image.architecture}, and the host is "
                "x86-64. Pull or build it with `--platform linux/amd64`"
            )
        # A missing image keeps the labels assumed for it, so that its cells get this reason.
        labels = image.labels if image else entry.labels
        result[name] = dataclasses.replace(entry, found=image, labels=labels, problem=problem)
    return result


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
