"""What became of the figures of the cells that pass in both runs. No I/O."""

from collections.abc import Mapping

from quicrig.reports.compare.circumstances import Matched
from quicrig.results.conditions import changed_footing, changed_image, is_simulated
from quicrig.results.keys import CellKey, key_of
from quicrig.results.model import CellResult, Run, StackInfo
from quicrig.results.pairs import paired_shift, ratios_of
from quicrig.results.shifts import MIN_EFFECT, Direction, Shift, min_effect_in
from quicrig.results.significance import Series, shifts


def judged_figures(
    base: Run,
    new: Run,
    matched: Matched,
    twins: Mapping[CellKey, CellResult],
    min_effect: float | None,
) -> dict[CellKey, Shift]:
    """By the new cell's key. `twins` holds the baseline cells with which some took turns."""
    found, unpaired = {}, {}
    for before, after in matched:
        key, metric = key_of(after), new.headline_of(after)
        if twin := twins.get(key):
            # Taking turns cancels a disturbance, and leaving some pairs out might not.
            ratios = ratios_of(
                twin.samples + twin.set_aside, after.samples + after.set_aside, metric
            )
            least = min_effect_in(after.settings) if min_effect is None else min_effect
            found[key] = paired_shift(ratios, metric, len(twins), least)
        elif changes := changed_footing(base, before, new, after):
            old, now = before.median(metric), after.median(metric)
            change = now / old - 1 if old and now is not None else None
            obstacle = f"the conditions differ: {'; '.join(changes)}"
            found[key] = Shift(Direction.UNDECIDED, change, obstacle=obstacle)
        else:
            unpaired[key] = _series(base, before, new, after)
    judged = shifts([*unpaired.values()], MIN_EFFECT if min_effect is None else min_effect)
    return found | dict(zip(unpaired, judged, strict=True))


def _series(base: Run, before: CellResult, new: Run, after: CellResult) -> Series:
    metric, samples = new.headline_of(after), (*before.samples, *after.samples)
    images = [
        (base.stacks.get(name, StackInfo()), new.stacks.get(name, StackInfo()))
        for name in (after.server, after.client)
    ]
    is_full = bool(samples) and all(sample.limit == "link" for sample in samples)
    return Series(
        before.values(metric),
        after.values(metric),
        metric.higher_is_better,
        is_link_limited=is_full or is_simulated(after),
        is_control=all(old.image_id and not changed_image(old, now) for old, now in images),
        is_marked=before.is_in_doubt or after.is_in_doubt,
    )
