"""`quicrig list`."""

import json
from collections.abc import Sequence
from enum import StrEnum

from rich.table import Table
from rich.text import Text

from quicrig.basics.progress import printable
from quicrig.cli.common import (
    AsJson,
    Implementations,
    Replacements,
    Testcases,
    UpstreamImages,
    items,
    new_console,
    session,
)
from quicrig.stacks.stack_files import load_entries
from quicrig.tasks import listings


class Listed(StrEnum):
    STACKS = "stacks"
    TESTS = "tests"
    PROFILES = "profiles"
    EXPERIMENTS = "experiments"


def list_(
    what: Listed,
    as_json: AsJson = False,
    implementations: Implementations = None,
    upstream_images: UpstreamImages = False,
    replace: Replacements = None,
    testcases: Testcases = None,
) -> None:
    """List the stacks, tests, profiles or experiments."""
    rows = {
        Listed.STACKS: lambda: listings.stacks(
            load_entries(implementations, items(replace), upstream_images), session()[0]
        ),
        Listed.TESTS: lambda: listings.tests(testcases or ()),
        Listed.PROFILES: listings.profiles,
        Listed.EXPERIMENTS: listings.experiments,
    }[what]()
    if as_json:
        print(json.dumps(rows, indent=2))
    else:
        new_console().print(_listing(rows))


def _listing(rows: Sequence[dict[str, str]]) -> Table:
    table = Table(box=None, pad_edge=False)
    for heading in rows[0]:
        table.add_column(heading, overflow="fold", no_wrap=heading == "name")
    for row in rows:
        table.add_row(*(Text(printable(value)) for value in row.values()))
    return table
