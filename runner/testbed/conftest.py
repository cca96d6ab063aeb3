from collections.abc import Iterator

import pytest

from support.guests import Guest, Lab, igb_ports, open_lab


@pytest.fixture(scope="session")
def lab(image, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Lab]:
    images = [*map(image, ("base", "tools", "prover", "quiche", "picoquic"))]
    with open_lab(images[0], images, tmp_path_factory.mktemp("lab")) as opened:
        yield opened


@pytest.fixture(scope="module")
def solo(lab: Lab) -> Iterator[Guest]:
    """One host with three ports on a hub: one for each role, and one to capture."""
    with lab.booted(solo=igb_ports("solo", 3)) as [guest]:
        yield guest
