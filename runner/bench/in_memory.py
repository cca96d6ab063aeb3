"""A stack's own limit: what its busier end reaches when both are in one process, with no I/O."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from quicrig.lanes.certificates import make_chain
from quicrig.planning.cell import BULK_WINDOW
from quicrig.planning.settings import as_told
from quicrig.stacks.entries import CONTRACT

SIZE_BYTES = 1 << 30
DIGEST = "import xxhash; print(xxhash.xxh3_128_hexdigest(open('/certs/file', 'rb').read()))"
# In huge pages, as in a lane.
WWW = "dst=/www,volume-opt=type=tmpfs,volume-opt=device=tmpfs,volume-opt=o=huge=within_size"
VARIABLES = {
    "ROLE": "client",
    "TESTCASE": "transfer",
    "REQUESTS": "https://server4:443/file",
    "QUICRIG_CONTRACT": CONTRACT,
    "QUICRIG_TEST": "bulkgoodput",
    "QUICRIG_SINK": "hash",
    "QUICRIG_WINDOW": as_told("window", BULK_WINDOW),
    "QUICRIG_IN_MEMORY": "on",
}


@contextmanager
def in_memory() -> Iterator[Callable[[str], float]]:
    """Gives the function that measures a stack's limit once, in Mbit/s."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        folder = Path(name)
        for file, text in make_chain(is_long=False).items():
            (folder / file).write_text(text)
        with (folder / "file").open("wb") as content:
            content.writelines(os.urandom(1 << 20) for _ in range(SIZE_BYTES >> 20))
        digest = _in_container(folder, "quicrig/tools", "python3", "-c", DIGEST).strip()
        yield lambda stack: _limit_mbps(folder, stack, digest)


def _limit_mbps(folder: Path, stack: str, digest: str) -> float:
    options = [f"--env={name}={value}" for name, value in VARIABLES.items()]
    options += [f"--mount={WWW}", "--entrypoint=sh"]
    script = "cp /certs/file /www && exec bash /usr/local/bin/entrypoint.sh"
    report = json.loads(_in_container(folder, *options, f"quicrig/{stack}", "-c", script))
    if [file["xxh3_128"] for file in report["transfer"]["files"]] != [digest]:
        sys.exit(f"{stack} in memory: the download differs from the file")
    return SIZE_BYTES * 8e3 / int(max(report["busy_ns"].values()))


def _in_container(folder: Path, *arguments: str) -> str:
    command = ["docker", "run", "--rm", "--network=none", "--cpuset-cpus=0"]
    command += [f"--volume={folder}:/certs:ro", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
