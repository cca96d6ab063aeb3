"""Dissects a capture of the user's with the tshark of the tools image."""

import subprocess
import tarfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

from quicrig.basics.errors import UsageError
from quicrig.hosts import host
from quicrig.hosts.docker import Docker, label_options
from quicrig.hosts.ownership import OWNER_LABEL, RUN_LABEL, Owner, remove_labelled
from quicrig.trace import Trace, parse_trace, tshark_command

# The files go in on standard input, which works wherever the engine is and whoever owns them.
_UNPACK_AND_RUN = ("sh", "-c", 'tar -xf - -C /tmp && exec "$@"', "sh")


def require_readable(*files: Path | None) -> None:
    for file in filter(None, files):
        try:
            file.open("rb").close()
        except OSError as error:
            raise UsageError(f"{file}: {error.strerror}. Check the path.") from None


def dissect_file(
    docker: Docker, tools_image: str, capture: Path, keylog: Path | None
) -> tuple[Trace, str]:
    """The trace, and tshark's complaint if it could read only a part of the file."""
    owner = Owner.this_process()
    run_id = f"inspect-{owner.pid}"
    command = [
        *("docker", "run", "--rm", "--interactive", "--network=none", "--log-driver=none"),
        *label_options({RUN_LABEL: run_id, OWNER_LABEL: owner.label()}),
        *(tools_image, *_UNPACK_AND_RUN),
        *tshark_command("/tmp/capture", "/tmp/keylog" if keylog else None, data=False),
    ]
    process = docker.host.start(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    pipe, process.stdin = process.stdin, None
    files = {"capture": capture} | ({"keylog": keylog} if keylog else {})
    threading.Thread(target=_send, args=(files, pipe), daemon=True).start()
    try:
        output, errors = process.communicate()
    finally:
        host.end(process)
        remove_labelled(docker, RUN_LABEL, run_id)
    said = errors.decode(errors="replace").replace('"/tmp/capture"', str(capture))
    complaint = next(
        (line for line in said.splitlines() if line.startswith("tshark:")), said.strip()
    )
    trace = parse_trace(output)
    if process.returncode != 0 and trace == Trace():
        raise UsageError(f"{capture} cannot be read as a capture: {complaint}")
    return trace, complaint if process.returncode else ""


def _send(files: Mapping[str, Path], pipe: IO[bytes]) -> None:
    with (
        suppress(BrokenPipeError),
        pipe,
        tarfile.open(fileobj=pipe, mode="w|", dereference=True) as tar,
    ):
        for name, file in files.items():
            tar.add(file, name)
