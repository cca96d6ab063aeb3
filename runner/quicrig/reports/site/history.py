"""Follows each cell through a site's runs, and finds where it changed. No I/O."""

import itertools
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import itemgetter

from quicrig.reports.site.digest import Digest, Row
from quicrig.reports.site.files import short_hash
from quicrig.reports.site.outline import Data
from quicrig.results import significance
from quicrig.results.model import DISTURBED, SHORT
from quicrig.results.shifts import MIN_EFFECT, Direction

MAX_LISTED_CHANGES = 500
# A series spells its outcomes by their initials, a letter for each run.
_ABSENT = "."
# The other outcomes say nothing about the stacks.
_VERDICTS = {"p": "passed", "f": "failed", "u": "unsupported"}
# A figure with such a mark does not move with the machine's speed.
_OF_THE_LINK = {"link-limited", "simulated"}


@dataclass
class _Series:
    row: Row
    outcomes: bytearray
    # The rows that have a figure, by the position of their run.
    measured: dict[int, Row] = field(default_factory=dict)
    shifts: list[Data] = field(default_factory=list)

    def steps(self) -> Iterator[tuple[int, int]]:
        """Each run that has a figure, after the last one before it that has."""
        return itertools.pairwise(sorted(self.measured))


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
            if row.values:
                series.measured[position] = row

    def parts(self) -> Iterator[tuple[str, object]]:
        """Each server's series under the name of their file, and then the index of them all."""
        by_server: dict[str, list[_Series]] = defaultdict(list)
        for series in self._series.values():
            by_server[series.row.server].append(series)
        changes: list[Data] = []
        servers = []
        self._find_shifts()
        for server, own in by_server.items():
            described = []
            for series in own:
                identity, shifts = (
                    _identity(series.row),
                    sorted(series.shifts, key=itemgetter("run")),
                )
                changes += [identity | change for change in (*_flips(series), *shifts)]
                described.append(identity | _course(series) | {"shifts": shifts})
            clients = list(dict.fromkeys(series.row.client for series in own))
            servers.append({"name": server, "file": short_hash(server), "clients": clients})
            yield short_hash(server), described
        changes.sort(key=lambda change: -change["run"])
        index = {
            "runs": list(self._positions),
            "comparable": self._comparable(),
            "servers": servers,
            "changes": changes[:MAX_LISTED_CHANGES],
            "change_count": len(changes),
            "image_changes": list(self._image_changes()),
            "false_alarm_rate": significance.FALSE_ALARM_RATE,
            "min_samples": significance.MIN_SAMPLES,
            "min_effect": MIN_EFFECT,
            "beyond_a_machine": significance.BEYOND_A_MACHINE,
        }
        yield "index", index

    def _comparable(self) -> tuple[int, int] | None:
        """The newest run that repeats cells, and before it the run of which it repeats the most."""
        repeats: Counter[tuple[int, int]] = Counter()
        for series in self._series.values():
            last = len(series.outcomes.rstrip(_ABSENT.encode())) - 1
            if earlier := series.outcomes[:last].rstrip(_ABSENT.encode()):
                repeats[len(earlier) - 1, last] += 1
        return max(repeats, key=lambda pair: (pair[1], repeats[pair], pair[0]), default=None)

    def _find_shifts(self) -> None:
        """The cells of each two runs are judged together, as `quicrig compare` would."""
        steps: dict[tuple[int, int], list[_Series]] = defaultdict(list)
        for series in self._series.values():
            for before, after in series.steps():
                if series.measured[before].footing == series.measured[after].footing:
                    steps[before, after].append(series)
        for (before, after), cells in steps.items():
            asked = [self._question(series, before, after) for series in cells]
            for series, found in zip(cells, significance.shifts(asked), strict=True):
                if found.direction in (Direction.WORSE, Direction.BETTER):
                    told = {
                        "effect": found.change,
                        "is_better": found.direction is Direction.BETTER,
                    }
                    series.shifts.append(
                        {"run": after, "before": before, "p_value": found.p_value, **told}
                    )

    def _question(self, series: _Series, before: int, after: int) -> significance.Series:
        old, new = series.measured[before], series.measured[after]
        ids = [
            [self._images.get(stack, {}).get(run, [""])[0] for stack in (new.server, new.client)]
            for run in (before, after)
        ]
        return significance.Series(
            old.values,
            new.values,
            new.metric["higher_is_better"],
            is_link_limited=all(_OF_THE_LINK & set(row.marks) for row in (old, new)),
            is_control=all(ids[0]) and ids[0] == ids[1],
            is_marked=not {DISTURBED, SHORT}.isdisjoint((*old.marks, *new.marks)),
        )

    def _image_changes(self) -> Iterator[Data]:
        for stack, images in self._images.items():
            for before, after in itertools.pairwise(sorted(images)):
                # An imported run may know the version alone.
                known = zip(images[before], images[after], strict=True)
                if any(old and new and old != new for old, new in known):
                    yield {
                        "stack": stack,
                        "run": after,
                        "from": images[before],
                        "to": images[after],
                    }


def _identity(row: Row) -> Data:
    names = ("cell", "profile", "server", "client", "test", "settings")
    return {name: getattr(row, name) for name in names}


def _course(series: _Series) -> Data:
    figures = [
        {
            "run": position,
            "median": statistics.median(row.values),
            "min": min(row.values),
            "max": max(row.values),
            "count": len(row.values),
            "link": row.link,
            "marks": row.marks,
        }
        for position, row in sorted(series.measured.items())
    ]
    metric = series.measured[max(series.measured)].metric if figures else None
    return {"outcomes": series.outcomes.decode(), "figures": figures, "metric": metric}


def _flips(series: _Series) -> Iterator[Data]:
    letters = series.outcomes.decode()
    if len(_VERDICTS.keys() & set(letters)) < 2:
        return
    verdicts = [(at, _VERDICTS[letter]) for at, letter in enumerate(letters) if letter in _VERDICTS]
    for (before, old), (after, new) in itertools.pairwise(verdicts):
        if old != new:
            yield {"run": after, "before": before, "from": old, "to": new}
