"""Which image each stack is to get. e2e/test_github.py pins a real run."""

from dataclasses import dataclass, field

import pytest

from quicrig.basics.errors import UsageError
from quicrig.hosts.docker import Image
from quicrig.planning.selection import entries_of
from quicrig.results.model import Selection
from quicrig.stacks.pinning import load_pins, pinned
from support.runs import run_of, saved

EARLIER = {
    "quiche-dpdk": {"image": "quicrig/quiche", "image_id": "sha256:here"},
    "picoquic": {"image": "quicrig/picoquic", "image_id": "sha256:elsewhere"},
    "lsquic": {"image": "their/lsquic", "image_id": "sha256:gone"},
    "neqo": {"image": "their/neqo", "image_id": "sha256:far", "image_digests": ["their/neqo@1"]},
    "msquic": {"image": "quicrig/msquic", "image_id": "sha256:here"},
}


@dataclass
class Engine:
    images: dict = field(default_factory=lambda: {"sha256:here": Image("sha256:here", "", {})})

    def image(self, reference):
        return self.images.get(reference)

    def pull(self, reference):
        self.images[reference] = Image(f"pulled {reference}", "", {})
        return ""


def test_each_stack_gets_its_earlier_image_or_is_told_why_not(tmp_path):
    pin = str(saved(tmp_path, run_of(stacks=EARLIER)))
    selection = Selection(servers=["neqo"], replacements=["msquic=mine"], pin=pin)
    entries, said = entries_of(selection), []
    used = {"quiche", "picoquic", "lsquic", "neqo", "msquic", "nginx"}
    after = pinned(entries, load_pins(selection, entries), used, Engine(), said.append)
    assert {name: entry.found.id for name, entry in after.items() if entry.found} == {
        "quiche": "sha256:here",
        "neqo": "pulled their/neqo@1",
    }
    assert not after["quiche"].is_built_in
    assert "sha256:gone, to which lsquic is pinned, is missing" in after["lsquic"].problem
    assert all(after[name] == entries[name] for name in ("msquic", "picoquic", "nginx"))
    assert [line.split()[0] for line in said if "not pinned" in line] == ["nginx", "picoquic"]


def test_a_run_without_images_cannot_be_pinned_to(tmp_path):
    selection = Selection(pin=str(saved(tmp_path, run_of(stacks={"quiche": {}}))))
    with pytest.raises(UsageError, match="records no image"):
        load_pins(selection, entries_of(selection))


@pytest.mark.parametrize("name", ["quicrig/otter", "mine"])
def test_no_registry_is_asked_for_a_digest_that_the_image_store_made_up(tmp_path, name):
    earlier = {"image": name, "image_id": "sha256:gone", "image_digests": [f"{name}@sha256:gone"]}
    pin = str(saved(tmp_path, run_of(stacks={"neqo": earlier})))
    selection = Selection(servers=["neqo"], pin=pin)
    entries = entries_of(selection)
    after = pinned(entries, load_pins(selection, entries), {"neqo"}, Engine(), print)
    assert after["neqo"].problem.endswith("cannot be pulled: it came from no registry")
