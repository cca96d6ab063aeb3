"""Dissects a capture of the user's with the tshark of the tools image."""

import io
import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from quicrig.basics.errors import HostError, UsageError
from quicrig.basics.inputs import load_json, read_bytes, validated
from quicrig.hosts import host
from quicrig.hosts.docker import Docker, label_options
from quicrig.hosts.ownership import RUN_LABEL, Owner, labels_of, remove_labelled
from quicrig.trace import Trace, TraceParser, tshark_command
from quicrig.trace.batches import Sizes, splitter_script, with_split_batches
from quicrig.trace.keylog import clean_keylog, logged_secrets, with_lacking_secrets
from quicrig.trace.ladder import LADDER_FILE, MAX_LADDER_BYTES, Ladder
from quicrig.trace.strays import with_late_flows

MAX_KEYLOG_BYTES = 256 << 20
# The files go in on standard input, which works wherever the engine is and whoever owns them.
_UNPACK_AND_RUN = ("sh", "-c", 'tar -xf - -C /tmp && exec "$@"', "sh")
# tshark runs no script for root.
_NOBODY = 65534


@dataclass(frozen=True)
class Capture:
    name: Path
    content: IO[bytes]
    keylog: str


@contextmanager
def opened(capture: Path, keylog: Path | None) -> Iterator[Capture]:
    """`-` is standard input. A pipe is saved first, since tshark may have to read it twice."""
    with ExitStack() as stack:
        is_stdin = capture == Path("-")
        content: IO[bytes] = (
            sys.stdin.buffer if is_stdin else stack.enter_context(capture.open("rb"))
        )
        if not content.seekable():
            pipe, content = content, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, content)
        secrets = clean_keylog(read_bytes(keylog, MAX_KEYLOG_BYTES)) if keylog else ""
        if keylog and not secrets:
            raise UsageError(
                f"{keylog} holds no TLS secret. Each line of a key log has a label such as "
                "CLIENT_TRAFFIC_SECRET_0, the ClientHello's random and the secret."
            )
        yield Capture(capture, content, secrets)


def recorded_ladder(folder: Path) -> Ladder:
    """Of the attempt whose folder this is."""
    file = folder / LADDER_FILE
    if not file.is_file():
        deeper = next(folder.glob(f"**/{LADDER_FILE}"), None)
        fix = f"the folder of one attempt, such as {deeper.parents[1]}" if deeper else "a capture"
        raise UsageError(f"{folder} has no {LADDER_FILE}. Name {fix}.")
    return validated(file, load_json(file, MAX_LADDER_BYTES), Ladder)


def read_capture(docker: Docker, tools_image: str, capture: Capture) -> tuple[Trace, list[str]]:
    """Also returns what was left out of it."""

    def read(sizes: Sizes) -> Trace:
        return _dissect(docker, tools_image, capture, sizes)[0].finish()

    parser, complaint = _dissect(docker, tools_image, capture, {})
    trace = with_late_flows(plain := parser.finish(), parser.strays)
    late = len(trace) - len(plain)
    others = len(parser.strays) - late
    gaps = {
        f"tshark read only a part of the file. {complaint}": complaint,
        f"{late:,} datagrams are taken for QUIC by their first bytes alone.": late,
        f"{others:,} UDP datagrams show no sign of QUIC, and are left out.": others,
        f"{parser.headless_frames:,} frames are left out, since the capture cut them inside their "
        "UDP header.": parser.headless_frames,
    }
    trace = with_lacking_secrets(with_split_batches(trace, read), logged_secrets(capture.keylog))
    return trace, [gap for gap, applies in gaps.items() if applies]


def _dissect(docker: Docker, image: str, capture: Capture, sizes: Sizes) -> tuple[TraceParser, str]:
    """Also returns tshark's complaint, if it could read only a part of the file."""
    run_id = f"inspect-{Owner.this_process().pid}"
    splitter = "/tmp/splitter.lua" if sizes else None
    command = [
        *("docker", "run", "--rm", "--interactive", "--network=none", "--log-driver=none"),
        *label_options(labels_of(run_id)),
        *(f"--user={_NOBODY}", image, *_UNPACK_AND_RUN),
        *tshark_command("/tmp/capture", "/tmp/keylog", data=False, splitter=splitter),
    ]
    texts = {"keylog": capture.keylog, "splitter.lua": splitter_script(sizes)}
    files = {"capture": capture.content} | {n: io.BytesIO(t.encode()) for n, t in texts.items()}
    process = docker.host.start(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    pipe, process.stdin = process.stdin, None
    threading.Thread(target=_send, args=(files, pipe), daemon=True).start()
    try:
        output, errors = process.communicate()
    finally:
        host.end(process)
        remove_labelled(docker, RUN_LABEL, run_id)
    said = errors.decode(errors="replace").replace('"/tmp/capture"', str(capture.name))
    complaint = next((line for line in said.splitlines() if line.startswith("tshark:")), "")
    if process.returncode != 0 and not complaint:
        raise HostError(f"tshark did not finish (status {process.returncode}): {said.strip()}")
    if process.returncode != 0 and not output:
        raise UsageError(f"{capture.name} cannot be read as a capture: {complaint}")
    parser = TraceParser()
    parser.feed(output)
    return parser, complaint if process.returncode else ""


def _send(files: Mapping[str, IO[bytes]], pipe: IO[bytes]) -> None:
    with suppress(BrokenPipeError), pipe, tarfile.open(fileobj=pipe, mode="w|") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = content.seek(0, io.SEEK_END)
            content.seek(0)
            tar.addfile(member, content)
