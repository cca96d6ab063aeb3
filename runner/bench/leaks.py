"""Whether a minute of handshakes leaves descriptors or memory behind."""

import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from bench.harness import Target, quicrig_run
from bench.speed import STACKS
from quicrig.hosts.docker import Docker
from quicrig.hosts.host import Host
from quicrig.hosts.ownership import LANE_LABEL
from quicrig.results.model import ROLES

# LSQUIC's server remembers a closed connection's IDs for 30 s.
FILLING_S = 35
WATCHED_S = 60
# Closed connections linger for a time, so their number varies with the rate.
MOST_GROWTH = {"descriptors": 1, "kB": 1.25}


def _endpoint(docker: Docker, role: str) -> str:
    """The container's ID, while it runs. Its namespace's holder has the role at its name's end."""
    filters = (f"--filter=label={LANE_LABEL}", f"--filter=name=-{role}-")
    return docker.run("ps", "--quiet", *filters)


def _held(docker: Docker, role: str) -> dict[str, int]:
    script = "grep RssAnon /proc/1/status; ls /proc/1/fd"
    said = docker.run("exec", _endpoint(docker, role), "sh", "-c", script)
    kilobytes, *descriptors = re.findall(r"\d+", said)
    return {"descriptors": len(descriptors), "kB": int(kilobytes)}


def leaks() -> Iterator[Target]:
    """Both readings are of one process, since a cache's size follows the rate of its own run."""
    once = f"--set repetitions=1 --set retakes=0 --set duration={FILLING_S + WATCHED_S + 3}"
    docker = Docker(Host())
    for stack in STACKS:
        with ThreadPoolExecutor() as pool:
            running = pool.submit(quicrig_run, f"-s {stack} -c {stack} -t handshakerate {once}")
            while not _endpoint(docker, "client") and not running.done():
                time.sleep(0.2)
            readings = []
            for pause_s in (FILLING_S, WATCHED_S):
                # A run that fails meanwhile gives its own reason.
                with suppress(TimeoutError):
                    running.result(pause_s)
                readings.append({role: _held(docker, role) for role in ROLES})
            [cell] = running.result().run.cells
        rate = cell.samples[0].metrics["handshakes_per_s"]
        for role in ROLES:
            for unit, most in MOST_GROWTH.items():
                before, after = (reading[role][unit] for reading in readings)
                figures = f"{after:,} against {before:,}, at {rate:,.0f} handshakes/s"
                yield Target(f"{unit} of {stack}'s {role}", after / before, figures, at_most=most)
