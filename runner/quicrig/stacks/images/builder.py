"""Gets the images that are missing or out of date: from the registry, or else by building them."""

from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from quicrig.basics.errors import HostError
from quicrig.basics.progress import Progress
from quicrig.hosts.docker import Docker, Image
from quicrig.stacks.entries import is_profile_guided
from quicrig.stacks.images.debian import obtain_debian
from quicrig.stacks.images.docker_build import DockerBuilds
from quicrig.stacks.images.recipes import BASE, Recipe
from quicrig.stacks.images.registry import Registry, chosen_registry
from quicrig.stacks.libraries import LISTS, with_libraries

BUILDS_AT_ONCE = 2
_GUIDANCE_S = 100


class Builder:
    def __init__(
        self,
        docker: Docker,
        progress: Progress,
        registry: Registry | None = None,
        pgo: bool | None = None,
    ) -> None:
        """The registry is the user's choice, unless one is given.

        Unless `pgo` says which kind of build is wanted, an image of either kind will do.
        """
        self._docker, self._progress, self._pgo = docker, progress, pgo
        self._registry = registry or chosen_registry(docker)
        self._builds = DockerBuilds(docker, progress)

    def ensure(self, wanted: Iterable[Recipe]) -> dict[str, Image]:
        """Returns each wanted image by its recipe's name, and points `latest` at it."""
        wanted = list(wanted)
        images: dict[str, Image | None] = {}
        missing: dict[str, Recipe] = {}

        def visit(recipe: Recipe) -> None:
            if recipe.name not in images:
                images[recipe.name] = known = self._ready_made(recipe)
                if known is None:
                    for parent in recipe.parents.values():
                        visit(parent)
                    missing[recipe.name] = recipe

        for recipe in wanted:
            visit(recipe)
        if self._registry and (lacking := [r for r in missing.values() if r.is_publishable]):
            self._progress.say(f"note: {self._registry.lacks(lacking)}", "yellow")
        total_s = sum(map(self._expected_s, missing.values()))
        with self._progress.phase("Building images", len(missing), total_s):
            self._build_all(missing)
        return {recipe.name: self._current(recipe, images[recipe.name]) for recipe in wanted}

    def _ready_made(self, recipe: Recipe) -> Image | None:
        image = None if recipe.is_users else self._docker.image(recipe.reference)
        if not self._suits(image, recipe) and self._registry and recipe.is_publishable:
            self._progress.say(f"pull {self._registry.address(recipe)} ...")
            if image := self._registry.pull(recipe):
                self._docker.run("tag", image.id, recipe.reference)
        return image if self._suits(image, recipe) else None

    def _suits(self, image: Image | None, recipe: Recipe) -> bool:
        if image is None:
            return False
        return self._pgo in (None, is_profile_guided(image.labels)) or not recipe.takes_pgo

    def _is_guided(self, recipe: Recipe) -> bool:
        return bool(self._pgo) and recipe.takes_pgo

    def _expected_s(self, recipe: Recipe) -> float:
        return recipe.expected_s + (_GUIDANCE_S if self._is_guided(recipe) else 0)

    def _current(self, recipe: Recipe, known: Image | None) -> Image:
        image = known or self._docker.image(recipe.reference)
        if image is None:
            raise HostError(f"{recipe.reference} vanished after it was built. Try again.")
        if f"{recipe.repository}:latest" not in image.tags:
            self._docker.run("tag", image.id, recipe.repository)
        return image

    def _build_all(self, waiting: dict[str, Recipe]) -> None:
        """Much of a build keeps just one core busy, so independent ones overlap."""
        waiting = dict(waiting)
        building: dict[Future[None], str] = {}
        if waiting.pop(BASE.name, None):
            # On this thread, where a signal reaches the bootstrap.
            self._build(BASE)
        with ThreadPoolExecutor(BUILDS_AT_ONCE) as pool:
            try:
                while waiting or building:
                    unbuilt = {*waiting, *building.values()}
                    ready = [
                        recipe
                        for recipe in waiting.values()
                        if unbuilt.isdisjoint(parent.name for parent in recipe.parents.values())
                    ]
                    ready.sort(key=lambda recipe: -recipe.expected_s)
                    for recipe in ready[: BUILDS_AT_ONCE - len(building)]:
                        building[pool.submit(self._build, waiting.pop(recipe.name))] = recipe.name
                    for done in wait(building, return_when=FIRST_COMPLETED).done:
                        del building[done]
                        done.result()
            finally:
                while wait(building, timeout=0.1).not_done:
                    self._builds.terminate()

    def _build(self, recipe: Recipe) -> None:
        with self._progress.step(f"build {recipe.repository}", self._expected_s(recipe)):
            arguments = {name: parent.reference for name, parent in recipe.parents.items()}
            if self._is_guided(recipe):
                arguments["PGO"] = "on"
            if recipe is BASE:
                arguments["DEBIAN_IMAGE"] = obtain_debian(self._docker, self._progress)
            tag = f"{recipe.reference}-unlabelled" if recipe.labels else recipe.reference
            self._builds.build(recipe, tag, arguments)
            if recipe.labels:
                self._label(recipe, tag)
            self._docker.run("tag", recipe.reference, recipe.repository)

    def _label(self, recipe: Recipe, unlabelled: str) -> None:
        """Only the finished image knows exactly which libraries it got."""
        options = ("--rm", "--network=none", "--entrypoint=sh")
        command = ("run", *options, unlabelled, "-c", f"cat {LISTS} || true")
        # A user's image need not have a shell.
        listed = (
            self._docker.attempt(*command).stdout if recipe.is_users else self._docker.run(*command)
        )
        labels = with_libraries(recipe.labels, recipe.name, listed)
        self._builds.add_labels(recipe, unlabelled, recipe.reference, labels)
        self._docker.attempt("rmi", "--no-prune", unlabelled)
