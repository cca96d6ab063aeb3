"""Makes an image for each fault, and runs it against itself."""

import json
import subprocess
import sys
from pathlib import Path

from quicrig.stacks.entries import tuned_labels
from support import cli
from support.variants import derive

FOLDER = Path(__file__).parent
IMAGE = "quicrig-test/gallery"
CORRECT = "correct"
# These write a report, so their images are labelled as tuned. The value is their datapath.
TUNED = {
    "true-report": "udp",
    "wrong-byte-count": "udp",
    "time-understated": "udp",
    "sockets-reported-as-dpdk": "dpdk",
    "sockets-reported-as-xdp": "xdp",
}
OPTIONS = "--same-stack --set seed=1 --set repetitions=1 --set size=8MiB"


def build(base_image):
    cli.docker(
        "build", "--network=host", f"--tag={IMAGE}", f"--build-arg=BASE_IMAGE={base_image}", FOLDER
    )


def known_faults():
    return set(cli.docker("run", "--rm", "--network=none", IMAGE, "--list").split())


def stack_of(name):
    datapath = TUNED.get(name, "udp")
    return name if datapath == "udp" else f"{name}-{datapath}"


def implementations(names, folder):
    """A name is `correct`, or that of a fault."""
    images, variants = {}, {}
    for name in names:
        images[name] = f"{IMAGE}:{name}"
        fault = "" if name == CORRECT else name
        variants[images[name]] = {"Env": ["PATH=/usr/bin", f"FAULT={fault}"]}
        if name in TUNED:
            variants[images[name]]["Labels"] = tuned_labels(sorted({"udp", TUNED[name]}))
    derive(f"{IMAGE}:latest", variants, folder)
    file = folder / "implementations.json"
    file.write_text(json.dumps({name: {"image": image} for name, image in images.items()}))
    return file


def run(cells, folder, jobs):
    """Returns what was recorded for each pair of a name and a test."""
    keys = {(stack_of(name), stack_of(name), test): (name, test) for name, test in cells}
    recorded = meet(keys, {name for name, _ in cells}, folder, f"--jobs {jobs} {OPTIONS}")
    return {keys[key]: cell for key, cell in recorded.items()}


def meet(cells, names, folder, options):
    """Each cell is a server, a client and a test. `names` are those of the gallery among them."""
    (folder / "cells.json").write_text(json.dumps(list(cells)))
    servers, clients, tests = (
        ",".join(dict.fromkeys(column)) for column in zip(*cells, strict=True)
    )
    command = [sys.executable, FOLDER / "sparse_run.py", folder / "cells.json", "run"]
    command += ["--implementations", implementations(names, folder), "-l", folder / "run"]
    command += f"-s {servers} -c {clients} -t {tests} {options}".split()
    with (folder / "output.txt").open("w") as output:
        subprocess.run(command, stdout=output, stderr=output, timeout=3600)
    said = (folder / "output.txt").read_text()
    assert "Recorded in" in said, said[-4000:]
    recorded = cli.recorded(folder / "run")["cells"]
    return {(cell["server"], cell["client"], cell["test"]): cell for cell in recorded}
