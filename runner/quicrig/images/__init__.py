"""The images that quicrig builds."""

from quicrig.images.builder import Builder
from quicrig.images.recipes import INFRASTRUCTURE, Recipe, stack_recipes

__all__ = ["INFRASTRUCTURE", "Builder", "Recipe", "stack_recipes"]
