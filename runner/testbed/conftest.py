from collections.abc import Iterator

import pytest
from rich.console import Console

from quicrig.basics.progress import Progress
from quicrig.hosts.docker import Docker
from quicrig.hosts.host import Host
from quicrig.stacks.entries import built_in_entries
from quicrig.stacks.images import Builder, all_recipes
from support.guests import Guest, Lab, open_lab


@pytest.fixture(scope="session")
def lab(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Lab]:
    known = all_recipes(built_in_entries())
    recipes = [known[name] for name in ("base", "tools", "quiche", "picoquic")]
    Builder(Docker(Host()), Progress(Console())).ensure(recipes)
    images = [recipe.reference for recipe in recipes]
    with open_lab(images[0], images, tmp_path_factory.mktemp("lab")) as opened:
        yield opened


@pytest.fixture(scope="module")
def solo(lab: Lab) -> Iterator[Guest]:
    """One host with three ports on a hub: one for each role, and one to capture."""
    with lab.booted(3, solo=()) as [guest]:
        yield guest
