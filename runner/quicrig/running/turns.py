"""The order of a run's measurements, and how long an image and its baseline take turns. No I/O."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence

from quicrig.planning.cell import Cell
from quicrig.results.keys import CellKey
from quicrig.results.pairs import paired_shift, ratios_of
from quicrig.results.shifts import Direction, min_effect_in
from quicrig.running.tally import Tally, Trial, round_of


def partners_in(cells: Iterable[Cell]) -> dict[CellKey, CellKey]:
    """Each measured baseline cell by the cell that is judged against it, and the reverse."""
    measured = [cell for cell in cells if cell.test.is_measurement]
    sizes = Counter(cell.couple for cell in measured)
    judged = {c.key: c.couple for c in measured if c.is_baseline and sizes[c.couple] == 2}
    return judged | {new: old for old, new in judged.items()}


def in_turns(trials: Sequence[Trial], seed: int) -> list[Trial]:
    """Each cell gets a repetition before any gets its next, so that drift hits all alike.

    An image and its baseline go back to back. In each two such pairs, each goes first once, and a
    coin decides in which.
    """
    couples = dict.fromkeys(trial.cell.couple for trial in trials)
    places = {couple: place for place, couple in enumerate(couples)}

    def turn(trial: Trial) -> tuple[object, ...]:
        two_pairs, pair = divmod(trial.repetition - 1, 2)
        coin = random.Random(f"{seed} {trial.cell.couple} {two_pairs}").getrandbits(1)
        return round_of(trial), places[trial.cell.couple], coin ^ pair ^ trial.cell.is_baseline

    return sorted(trials, key=turn)


def further_turns(one: Tally, other: Tally, cells: int, seed: int) -> list[Trial]:
    """Two more pairs, if both have had their turns and the gate cannot tell yet.

    `cells` is the number of such couples that the gate will judge together.
    """
    if not (one.has_passed and other.has_passed):
        return []
    old, new = (one, other) if one.cell.is_baseline else (other, one)
    cell, metric = new.cell, new.cell.test.metrics[0]
    ratios = ratios_of(old.samples, new.samples, metric)
    found = paired_shift(ratios, metric, cells, min_effect_in(cell.settings))
    last = max(old.repetitions, new.repetitions)
    if found.direction is Direction.UNDECIDED and old.repetitions == new.repetitions:
        last = max(last, min(last + 2 - last % 2, cell.max_repetitions))
    return in_turns([*old.repeat_until(last), *new.repeat_until(last)], seed)
