import functools
import os

import pytest
from rich.console import Console

from quicrig.basics.progress import Progress
from quicrig.hosts.docker import Docker
from quicrig.hosts.host import Host
from quicrig.stacks.entries import built_in_entries
from quicrig.stacks.images import Builder, all_recipes
from support.browser import chromium

# Tests that run side by side judge no speed, so their measurements need not stop the others.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["QUICRIG_TURNS"] = "measurements"


@pytest.fixture(scope="session")
def image():
    """Gives an image's reference by its name, building it if need be."""
    recipes = all_recipes(built_in_entries())

    @functools.cache
    def built(name):
        Builder(Docker(Host()), Progress(Console())).ensure([recipes[name]])
        return recipes[name].reference

    return built


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser
