"""The images that quicrig builds, pulls and publishes.

A recipe says what an image is made from, and the digest of that is the image's tag. The builder
takes an image with that tag from the engine, or else from the user's registry, or else builds it.
"""

from quicrig.stacks.images.builder import Builder
from quicrig.stacks.images.checkup import examine_images
from quicrig.stacks.images.folders import all_recipes, prover_recipe, recipe_of, shaper_recipe
from quicrig.stacks.images.publishing import publish, to_publish
from quicrig.stacks.images.recipes import INFRASTRUCTURE, LOCAL_PREFIX, Recipe
from quicrig.stacks.images.registry import REGISTRY_VARIABLE, repository_in

__all__ = [
    "INFRASTRUCTURE",
    "LOCAL_PREFIX",
    "REGISTRY_VARIABLE",
    "Builder",
    "Recipe",
    "all_recipes",
    "examine_images",
    "prover_recipe",
    "publish",
    "recipe_of",
    "repository_in",
    "shaper_recipe",
    "to_publish",
]
