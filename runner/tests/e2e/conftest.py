import functools
import json
from pathlib import Path

import pytest
from rich.console import Console

from quicrig.docker import Docker
from quicrig.host import Host
from quicrig.images import INFRASTRUCTURE, Builder, stack_recipes
from quicrig.progress import Progress
from quicrig.stacks import built_in_entries
from support.cli import docker


@pytest.fixture(scope="session")
def image():
    """Gives an image's reference by its name, building it if need be."""
    recipes = {r.name: r for entry in built_in_entries().values() for r in stack_recipes(entry)}
    recipes |= INFRASTRUCTURE

    @functools.cache
    def built(name):
        Builder(Docker(Host()), Progress(Console())).ensure([recipes[name]])
        return recipes[name].reference

    return built


@pytest.fixture(scope="session")
def tools_image(image):
    return image("tools")


@pytest.fixture(scope="session")
def sim_image(image):
    return image("sim")


@pytest.fixture(scope="session")
def stock_image(image):
    arguments = [
        f"--build-arg={name.upper()}_IMAGE={image(name)}" for name in ("runtime", "quiche")
    ]
    context = Path(__file__).parent / "stock"
    docker("build", "--network=host", "--tag=quicrig-test/stock", *arguments, context)
    return "quicrig-test/stock"


@pytest.fixture
def implementations(stock_image, tmp_path):
    """Gives the option that brings in `stock`, and a stack for each behaviour of stock/run.sh."""

    def option(*behaviours, tuned=(), **images):
        images["stock"] = stock_image
        labels = built_in_entries()["quiche"].labels
        for behaviour in (*behaviours, *tuned):
            name = f"tuned-{behaviour}" if behaviour in tuned else behaviour
            declared = [f"--label={k}={value}" for k, value in labels.items() if behaviour in tuned]
            dockerfile = f"FROM {stock_image}\nENV BEHAVIOUR={behaviour}"
            docker("build", f"--tag=quicrig-test/{name}", *declared, "-", stdin=dockerfile)
            images[name] = f"quicrig-test/{name}"
        file = tmp_path / "implementations.json"
        file.write_text(
            json.dumps({name: {"image": image, "role": "both"} for name, image in images.items()})
        )
        return f"--implementations={file}"

    return option
