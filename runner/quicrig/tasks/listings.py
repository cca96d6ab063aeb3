"""The rows of `quicrig list`."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from quicrig.basics.errors import FatalHostError
from quicrig.basics.typed_files import load_yaml
from quicrig.hosts.docker import Docker
from quicrig.planning.catalog import load_tests
from quicrig.planning.experiments import Experiment, built_in_experiments
from quicrig.planning.profiles import built_in_profiles, load_profile
from quicrig.stacks.entries import Entry, stacks_of
from quicrig.stacks.pulling import inspected

Row = dict[str, str]


def stacks(entries: Mapping[str, Entry], docker: Docker) -> list[Row]:
    # Listing needs no Docker. Without it, the tier of imported images shows as unknown.
    with suppress(FatalHostError):
        entries = inspected(entries, docker)
    rows = []
    for name, stack in stacks_of(entries).items():
        entry = stack.entry
        is_known = entry.found or entry.is_built_in
        tier = "tuned" if stack.is_tuned else "stock" if is_known else "unknown"
        rows.append(
            {
                "name": name,
                "image": entry.image,
                "role": "both" if len(entry.roles) > 1 else entry.roles[0],
                "tier": tier,
                "datapath": stack.datapath,
                "version": entry.label("version"),
                "url": entry.url,
            }
        )
    return rows


def tests(folders: Iterable[Path]) -> list[Row]:
    return [
        {
            "name": test.name,
            "abbreviation": test.abbreviation,
            "kind": "measurement" if test.is_measurement else "test",
            "description": test.description,
        }
        for test in load_tests(folders).values()
    ]


def profiles() -> list[Row]:
    return [{"name": n, "description": load_profile(n).description} for n in built_in_profiles()]


def experiments() -> list[Row]:
    files = built_in_experiments().items()
    return [{"name": name, "title": load_yaml(file, Experiment).title} for name, file in files]
