"""Publishes images, once it is sure that they hold nothing of this machine."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence

from quicrig.basics.errors import HostError, UsageError
from quicrig.basics.progress import Progress
from quicrig.hosts.docker import Docker, Image
from quicrig.stacks.images.builder import Builder
from quicrig.stacks.images.debian import PUBLISHED_IMAGE
from quicrig.stacks.images.docker_build import DockerBuilds
from quicrig.stacks.images.recipes import Recipe
from quicrig.stacks.images.registry import SOURCES_LABEL, Registry, chosen_registry

_PUSH_S = 10
# Prints the files that tell of a site: its authorities, passwords, proxies and mirrors.
_SITE_FILES = r"""
find / -xdev -type f \( -name 'host-ca*' -o -name .netrc -o -name pip.conf \
  -o -path '/usr/local/share/ca-certificates/*' -o -path '/etc/apt/auth.conf*' \) || exit
grep -rlsiE '^[^#/]*proxy' /etc/apt/apt.conf* /etc/environment /etc/profile.d
grep -rlsP '^[^#]*://(?![a-z.]+[.]debian[.]org/)' /etc/apt/sources.list*
exit 0
"""
_PROXY = re.compile(r"\b(\w+_proxy)=", re.IGNORECASE)


def to_publish(named: Iterable[Recipe]) -> list[Recipe]:
    """With the images that they start from, which spare a later build its bootstrap."""
    chosen: dict[str, Recipe] = {}
    for recipe in named:
        if recipe.is_users:
            raise UsageError(
                f"{recipe.name} comes from a folder, whose files its digest does not cover. "
                "Publish it with `docker push`."
            )
        if not recipe.is_publishable:
            raise UsageError(
                f"{recipe.repository} is not published: no test needs an image with compilers, "
                "and one may hold this machine's CA certificates."
            )
        chosen |= {found.name: found for found in _lineage(recipe) if found.is_publishable}
    return list(chosen.values())


def _lineage(recipe: Recipe) -> Iterator[Recipe]:
    for parent in recipe.parents.values():
        yield from _lineage(parent)
    yield recipe


def publish(
    recipes: Sequence[Recipe], repository: str, docker: Docker, progress: Progress, pgo: bool
) -> None:
    """What is already there stays, so that a digest of sources means one image to all its users."""
    target = Registry(repository, docker, is_for_publishing=True)
    source = chosen_registry(docker)
    if source is None or source.repository == repository:
        source = target
    progress.say(f"Looking for what {repository} already holds ...")
    absent = [recipe for recipe in recipes if target.pull(recipe) is None]
    builder, builds = Builder(docker, progress, source, pgo), DockerBuilds(docker, progress)
    # The first goes ahead, so that a refused push shows before the long builds.
    for batch in (absent[:1], absent[1:]):
        images = builder.ensure(batch)
        with progress.phase("Publishing images", len(batch), _PUSH_S * len(batch)):
            for recipe in batch:
                with progress.step(f"push {target.address(recipe)}", _PUSH_S):
                    _require_impersonal(recipe, docker)
                    _stamp(recipe, images[recipe.name], target.address(recipe), docker, builds)
                    target.push(recipe)


def _stamp(recipe: Recipe, image: Image, tag: str, docker: Docker, builds: DockerBuilds) -> None:
    if image.labels.get(SOURCES_LABEL) == recipe.reference:
        docker.run("tag", image.id, tag)
    else:
        builds.add_labels(recipe, recipe.reference, tag, {SOURCES_LABEL: recipe.reference})


def _require_impersonal(recipe: Recipe, docker: Docker) -> None:
    """Our builds add no such thing, but a site may have put its own image in Debian's place."""
    image = recipe.reference
    options = ("--rm", "--network=none", "--user=0", "--entrypoint=sh")
    files = docker.run("run", *options, image, "-c", _SITE_FILES).splitlines()
    variables = json.loads(docker.run("image", "inspect", "--format={{json .Config.Env}}", image))
    steps = docker.run("history", "--no-trunc", "--format={{.CreatedBy}}", image)
    if found := [*files, *dict.fromkeys(_PROXY.findall(" ".join([*(variables or ()), steps])))]:
        raise HostError(
            f"{image} is not published, since it holds settings of this site: "
            f"{', '.join(found)}. If they come from the local {PUBLISHED_IMAGE}, publish from an "
            "engine that has Debian's own."
        )
