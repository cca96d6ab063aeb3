"""What `quicrig doctor` says of the images."""

import shutil
from collections.abc import Iterator

from quicrig.hosts.docker import Docker
from quicrig.hosts.findings import Finding
from quicrig.stacks.entries import built_in_entries
from quicrig.stacks.images.folders import recipe_of
from quicrig.stacks.images.recipes import BASE, SIM, TOOLS
from quicrig.stacks.images.registry import chosen_registry


def examine_images(docker: Docker) -> Iterator[Finding]:
    """Builds nothing. Pulling `tools` tries the registry, and lets the doctor start a lane."""
    registry = chosen_registry(docker)
    if registry and docker.image(TOOLS.reference) is None:
        if registry.pull(TOOLS):
            yield Finding("ok", f"pulled {registry.address(TOOLS)}")
        else:
            yield Finding("note", registry.lacks([TOOLS]))
    recipes = [BASE, TOOLS, SIM, *map(recipe_of, built_in_entries().values())]
    missing = [recipe.name for recipe in recipes if docker.image(recipe.reference) is None]
    if not missing:
        yield Finding("ok", "every image is up to date")
        return
    how = f"pulled from {registry.repository}, or else built" if registry else "built"
    yield Finding("note", f"to be {how}, by `quicrig build` or the next run: {', '.join(missing)}")
    if BASE.name in missing and not registry and shutil.which("mmdebstrap") is None:
        yield Finding("note", "if no image registry answers, the base image needs `mmdebstrap`")
