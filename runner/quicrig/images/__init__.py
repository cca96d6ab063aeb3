"""The images that quicrig builds."""

from quicrig.images.builder import Builder
from quicrig.images.folders import all_recipes, recipe_of
from quicrig.images.recipes import INFRASTRUCTURE, Recipe

__all__ = ["INFRASTRUCTURE", "Builder", "Recipe", "all_recipes", "recipe_of"]
