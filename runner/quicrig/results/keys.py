"""The names by which runs know their cells and shards. No I/O."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from quicrig.basics.errors import UsageError
from quicrig.results.model import CellResult

CellKey = tuple[str, str, str, tuple[tuple[str, str], ...]]


def cell_key(server: str, client: str, test: str, settings: Mapping[str, str]) -> CellKey:
    return server, client, test, tuple(sorted(settings.items()))


def key_name(key: CellKey) -> str:
    server, client, test, settings = key
    listed = f" [{' '.join(f'{name}={value}' for name, value in settings)}]" if settings else ""
    return f"{test}{listed}, server {server}, client {client}"


def key_of(cell: CellResult) -> CellKey:
    return cell_key(cell.server, cell.client, cell.test, cell.settings)


@dataclass(frozen=True)
class Shard:
    # Counted from 1.
    index: int = 1
    count: int = 1

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"


def parse_shard(text: str) -> Shard:
    match = re.fullmatch(r"\s*(\d{1,4})\s*/\s*(\d{1,4})\s*", text, re.ASCII)
    if not (match and 1 <= int(match[1]) <= int(match[2])):
        raise UsageError(f"--shard takes I/N with I from 1 to N, such as 2/4, not {text!r}.")
    return Shard(int(match[1]), int(match[2]))
