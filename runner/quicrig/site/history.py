"""Follows each cell through a site's runs, and finds where it changed. No I/O."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from quicrig.site.digest import Digest, Row
from quicrig.site.files import short_hash
from quicrig.site.outline import Data

MAX_LISTED_CHANGES = 500
ALPHA = 0.05
MIN_EFFECT = 0.05
# A series spells its outcomes by their initials, a letter for each run.
_ABSENT = "."
# The other outcomes say nothing about the stacks.
_VERDICTS = {"p": "passed", "f": "failed", "u": "unsupported"}


@dataclass
class _Series:
    row: Row
    outcomes: bytearray
    # The rows that have a figure, by the position of their run.
    measured: dict[int, Row] = field(default_factory=dict)


class History:
    """Takes one run at a time, in any order: all of them at once may not fit in memory."""

    def __init__(self, keys: Sequence[str]) -> None:
        """`keys` names the runs, the oldest first."""
        self._positions = {key: position for position, key in enumerate(keys)}
        self._series: dict[tuple[str, str], _Series] = {}
        self._images: dict[str, dict[int, list[str]]] = defaultdict(dict)

    def add(self, key: str, digest: Digest) -> None:
        position, blank = self._positions[key], _ABSENT.encode() * len(self._positions)
        for stack, image in digest.images.items():
            if any(image):
                self._images[stack][position] = image
        for row in digest.rows:
            if (series := self._series.get(row[:2])) is None:
                series = self._series[row[:2]] = _Series(row, bytearray(blank))
            series.outcomes[position] = ord(row.outcome[0])
            if row.rates_mbps:
                series.measured[position] = row

    def parts(self) -> Iterator[tuple[str, object]]:
        """Each server's series under the name of their file, and then the index of them all."""
        by_server: dict[str, list[_Series]] = defaultdict(list)
        for series in self._series.values():
            by_server[series.row.server].append(series)
        changes: list[Data] = []
        servers = []
        for server, own in by_server.items():
            described = []
            for series in own:
                identity, shifts = _identity(series.row), list(_shifts(series))
                changes += [identity | change for change in (*_flips(series), *shifts)]
                described.append(identity | _course(series) | {"shifts": shifts})
            clients = list(dict.fromkeys(series.row.client for series in own))
            servers.append({"name": server, "file": short_hash(server), "clients": clients})
            yield short_hash(server), described
        changes.sort(key=lambda change: -change["run"])
        index = {
            "runs": list(self._positions),
            "servers": servers,
            "changes": changes[:MAX_LISTED_CHANGES],
            "change_count": len(changes),
            "image_changes": list(self._image_changes()),
            "alpha": ALPHA,
            "min_effect": MIN_EFFECT,
        }
        yield "index", index

    def _image_changes(self) -> Iterator[Data]:
        for stack, images in self._images.items():
            for before, after in itertools.pairwise(sorted(images)):
                # An imported run may know the version alone.
                known = zip(images[before], images[after], strict=True)
                if any(old and new and old != new for old, new in known):
                    yield {"stack": stack, "run": after, "from": images[before], "to": images[after]}


def _identity(row: Row) -> Data:
    names = ("cell", "profile", "server", "client", "test", "settings")
    return {name: getattr(row, name) for name in names}


def _course(series: _Series) -> Data:
    figures = [
        {
            "run": position,
            "median": statistics.median(row.rates_mbps),
            "min": min(row.rates_mbps),
            "max": max(row.rates_mbps),
            "count": len(row.rates_mbps),
            "link": row.link,
            "marks": row.marks,
        }
        for position, row in sorted(series.measured.items())
    ]
    return {"outcomes": series.outcomes.decode(), "figures": figures}


def _flips(series: _Series) -> Iterator[Data]:
    letters = series.outcomes.decode()
    if len(_VERDICTS.keys() & set(letters)) < 2:
        return
    verdicts = [(at, _VERDICTS[letter]) for at, letter in enumerate(letters) if letter in _VERDICTS]
    for (before, old), (after, new) in itertools.pairwise(verdicts):
        if old != new:
            yield {"run": after, "before": before, "from": old, "to": new}


def _shifts(series: _Series) -> Iterator[Data]:
    """Each run is tested against the last one before it that has a figure."""
    for before, after in itertools.pairwise(sorted(series.measured)):
        old, new = series.measured[before].rates_mbps, series.measured[after].rates_mbps
        base = statistics.median(old)
        effect = statistics.median(new) / base - 1 if base else 0
        if abs(effect) < MIN_EFFECT:
            continue
        from scipy.stats import mannwhitneyu

        p_value = float(mannwhitneyu(old, new).pvalue)
        if p_value < ALPHA:
            yield {"run": after, "before": before, "effect": effect, "p_value": p_value}
