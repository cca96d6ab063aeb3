"""A repository of published images. Each has the tag NAME-DIGEST, after its recipe."""

import os
import re
from collections.abc import Sequence

from quicrig.basics.errors import HostError, UsageError
from quicrig.hosts.docker import PULL_TIMEOUT_S, Docker, Image
from quicrig.stacks.images.recipes import Recipe

REGISTRY_VARIABLE = "QUICRIG_REGISTRY"
# Anyone who may push can move a tag, so a published image also says what it was made from.
SOURCES_LABEL = "quicrig.sources"

_HOST = r"([A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:]+\])(:\d+)?"
_FOLDER = r"[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*"
_REPOSITORY = re.compile(rf"({_HOST}|{_FOLDER})(/{_FOLDER})+")
# Docker has no exit status for either, and each image store and registry has its own words.
_ABSENT = re.compile(r"manifest unknown|name unknown|not found$", re.IGNORECASE)
_DENIED = re.compile(r"denied|unauthorized|authoriz|forbidden|no basic auth", re.IGNORECASE)


def repository_in(text: str, where: str) -> str:
    repository = text.strip().rstrip("/")
    if not _REPOSITORY.fullmatch(repository):
        # The text is not repeated, since an address may have a password in it.
        raise UsageError(
            f"{where} must name a repository, such as example.org/lab/quicrig or "
            "localhost:5000/quicrig: in lower case, with a slash, and with no scheme, user or tag."
        )
    return repository


def chosen_registry(docker: Docker) -> "Registry | None":
    text = os.environ.get(REGISTRY_VARIABLE, "")
    return Registry(repository_in(text, REGISTRY_VARIABLE), docker) if text.strip() else None


class Registry:
    def __init__(self, repository: str, docker: Docker, is_for_publishing: bool = False) -> None:
        self.repository = repository
        self._docker, self._is_for_publishing = docker, is_for_publishing

    def address(self, recipe: Recipe) -> str:
        return f"{self.repository}:{recipe.name}-{recipe.digest}"

    def pull(self, recipe: Recipe) -> Image | None:
        """Gives the image its local name too, unless another has it. None if it is not there."""
        refusal = self._docker.pull(self.address(recipe))
        # Until the first push makes a repository, some registries deny all access to it.
        if _ABSENT.search(refusal) or (self._is_for_publishing and _DENIED.search(refusal)):
            return None
        if refusal:
            raise self._unusable(refusal)
        image = self._docker.image(self.address(recipe))
        if image is None or image.labels.get(SOURCES_LABEL) != recipe.reference:
            return None
        if self._docker.image(recipe.reference) is None:
            self._docker.run("tag", image.id, recipe.reference)
            self._docker.run("tag", image.id, recipe.repository)
        return image

    def push(self, recipe: Recipe) -> None:
        done = self._docker.attempt(
            "push", "--quiet", self.address(recipe), timeout_s=PULL_TIMEOUT_S
        )
        if done.status != 0:
            self._docker.attempt("rmi", self.address(recipe))
            raise self._unusable(done.complaint)

    def lacks(self, recipes: Sequence[Recipe]) -> str:
        return (
            f"{self.repository} holds another version, or none, of "
            f"{', '.join(recipe.name for recipe in recipes)}. What is missing is built here, from "
            "the sources of this copy of quicrig."
        )

    def _unusable(self, refusal: str) -> HostError:
        if _DENIED.search(refusal):
            cause = "the registry denies access. Check the name, and use `docker login`"
        else:
            cause = "the registry is down or cannot be reached. Check the name, or try again later"
        action = "publish to" if self._is_for_publishing else "pull from"
        if not self._is_for_publishing:
            cause += f". Without --registry and {REGISTRY_VARIABLE}, the images are built here"
        return HostError(f"cannot {action} {self.repository}: {cause}. Docker said: {refusal}")
