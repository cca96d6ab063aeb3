import json
import re
from pathlib import Path

import pytest

from quicrig.stacks.entries import built_in_entries
from support.cli import docker
from support.variants import derive


@pytest.fixture(scope="session")
def tools_image(image):
    return image("tools")


@pytest.fixture(scope="session")
def sim_image(image):
    return image("sim")


@pytest.fixture(scope="session")
def implementations(image, tmp_path_factory):
    """The option that brings in `stock`, and a stack for each behaviour of stock/run.sh."""
    context, folder = Path(__file__).parent / "stock", tmp_path_factory.mktemp("stock")
    arguments = [
        f"--build-arg={name.upper()}_IMAGE={image(name)}"
        for name in ("runtime", "quiche", "toolchain")
    ]
    docker("build", "--network=host", "--tag=quicrig-test/stock", *arguments, context)

    behaviours = re.findall(r"^  ([a-z-]+)\)", (context / "run.sh").read_text(), re.MULTILINE)
    variants = {
        name: {"Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin", f"BEHAVIOUR={name}"]}
        for name in behaviours
    }
    liars = ("boasts", "ignores-settings", "hides-gso", "understates-time", "overstates-time")
    for name in (*liars, "overcounts", "lacks-gaps"):
        variants[name]["Labels"] = built_in_entries()["quiche"].labels
    variants["unstartable"] = {"Entrypoint": ["/nothing"]}
    images = {name: f"quicrig-test/{name}:latest" for name in ("stock", *variants)}
    derive(images["stock"], {images[name]: changes for name, changes in variants.items()}, folder)
    # A registry on a closed port of our own loopback refuses at once.
    images["missing"] = "127.0.0.1:1/absent"

    file = folder / "implementations.json"
    file.write_text(json.dumps({name: {"image": image} for name, image in images.items()}))
    return f"--implementations={file}"
