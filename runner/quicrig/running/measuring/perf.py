"""Runs perf on a role's cores, in a container of its own beside the endpoint's."""

import shlex
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager

from quicrig.basics.errors import HostError
from quicrig.hosts import host
from quicrig.hosts.docker import PULL_TIMEOUT_S, Docker, label_options
from quicrig.lanes.holder import Holder
from quicrig.running.measuring.call_stacks import FIELDS

# No multiple of the kernel's tick, and few enough that copying their stacks hardly shows.
_SAMPLES_PER_S = 997
_STACK_BYTES = 16384
_LISTING_PERIOD_S = 0.05
_DATA, _SCRIPT, _FILES = "/work/perf.data", "/work/script.txt", "/work/files"
# perf names only the processes that it can see, and needs SYSLOG for the kernel's symbols.
_OPTIONS = (
    *("--detach", "--interactive", "--log-driver=none", "--network=none", "--pid=host"),
    *("--cap-add=SYS_ADMIN", "--cap-add=SYS_PTRACE", "--cap-add=SYSLOG", "--cap-add=IPC_LOCK"),
    *("--volume=/work", "--volume=/sys/fs/cgroup:/cgroups:ro", f"--workdir={_FILES}"),
)


class Profiler:
    def __init__(self, docker: Docker, holder: Holder) -> None:
        self._docker, self._holder = docker, holder
        # The endpoint's, once it has stopped.
        self.processes: set[int] = set()

    def start(self, cores: Sequence[int], endpoint: str) -> None:
        """`endpoint` is the ID of its container."""
        self._holder.call("start_listing", period_s=_LISTING_PERIOD_S, container=endpoint)
        # Without counters, perf takes the software clock in place of cycles by itself.
        command = ["perf", "record", "--quiet", "--no-buildid", f"--output={_DATA}"]
        command += [f"--cpu={','.join(map(str, cores))}", f"--freq={_SAMPLES_PER_S}"]
        command += [f"--call-graph=dwarf,{_STACK_BYTES}", "--mmap-pages=16M"]
        # The command tells when perf is recording, and ends when perf does.
        command += ["--", "sh", "-c", "echo ready; exec sleep infinity"]
        self._holder.call("start_service", command=command)

    def stop(self) -> None:
        # perf ends by the signal that stopped it, so only reading its file tells how it went.
        self._holder.call("stop_service")
        self.processes = set(self._holder.call("stop_listing"))

    def copy_programs(self, endpoint: str) -> None:
        """Their symbols are needed once the endpoint's container has gone."""
        exported = self._docker.host.start(
            ["docker", "export", endpoint], stderr=subprocess.DEVNULL
        )
        try:
            assert exported.stdout is not None
            target = f"{self._holder.container}:{_FILES}"
            self._docker.run("cp", "-", target, stdin=exported.stdout, timeout_s=PULL_TIMEOUT_S)
        finally:
            host.end(exported)

    def read(self) -> tuple[str, str]:
        """The event, and the samples as `call_stacks.parse` takes them."""
        script = ["perf", "script", f"--input={_DATA}", f"--fields={FIELDS}", "--no-inline"]
        script += [f"--symfs={_FILES}", "--kallsyms=/proc/kallsyms"]
        # perf itself cannot read the names that Rust gives its functions.
        pipeline = f"{shlex.join(script)} --no-demangle | c++filt --no-params --no-verbose"
        script = ["bash", "-o", "pipefail", "-c", pipeline]
        commands = {_SCRIPT: script, "/work/events.txt": ["perf", "evlist", f"--input={_DATA}"]}
        written = {path: bytearray() for path in commands}
        for path, chunk in self._holder.outputs(commands, PULL_TIMEOUT_S):
            written[path] += chunk
        samples, events = (output.decode(errors="replace") for output in written.values())
        if not samples.strip():
            raise HostError("perf took no samples. Check the sysctl kernel.perf_event_paranoid")
        return ("cycles" if "cycles" in events else "cpu-clock"), samples


@contextmanager
def profiler(
    docker: Docker, image: str, name: str, labels: Mapping[str, str]
) -> Iterator[Profiler]:
    try:
        docker.run("run", f"--name={name}", *_OPTIONS, *label_options(labels), image)
        with closing(Holder(docker, name)) as holder:
            yield Profiler(docker, holder)
    finally:
        docker.remove("container", [name])
