"""What the gate can find of a figure, whether the samples were paired or not."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

MIN_EFFECT = 0.05


class Direction(StrEnum):
    WORSE = "worse"
    BETTER = "better"
    # It moved by less than the minimum effect.
    SAME = "same"
    # It moved by more, which is not proven, but it shows no large loss.
    UNCLEAR = "unclear"
    # A large loss is neither proven nor ruled out.
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Shift:
    direction: Direction
    # Of the figure itself: -0.15 is 15% less, be that better or worse.
    change: float | None = None
    # Corrected for the number of cells. None where nothing was tested.
    p_value: float | None = None
    # What keeps it from being proven.
    obstacle: str = ""
    # From pairs: their number, and the change's interval if they are enough for one.
    pairs: int = 0
    interval: tuple[float, float] | None = None


def large_loss(min_effect: float) -> float:
    """No gate lets this pass. Between the minimum effect and this, either answer is right."""
    return min(min_effect + MIN_EFFECT, 0.99)


def min_effect_in(settings: Mapping[str, str]) -> float:
    given = settings.get("min_effect")
    return float(given.removesuffix("%")) / 100 if given else MIN_EFFECT
