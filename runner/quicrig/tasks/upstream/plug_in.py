"""Calls upstream's `main`, and steps in before each start of its containers."""

import contextlib
import dataclasses
import json
import os
import secrets
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from quicrig.basics import resources
from quicrig.basics.progress import Progress
from quicrig.evidence import ROLES, Role
from quicrig.hosts.docker import Docker, label_options
from quicrig.hosts.docker_config import without_proxies
from quicrig.hosts.ownership import RUN_LABEL, labels_of, remove_labelled
from quicrig.lanes.cores import choose_cores
from quicrig.lanes.machine import describe_machine, require_pinning
from quicrig.planning.profiles import load_profile
from quicrig.stacks.entries import Stack
from quicrig.stacks.images import INFRASTRUCTURE, Builder, recipe_of
from quicrig.tasks.upstream import grounds, services
from quicrig.tasks.upstream.bulk import LINK, Bulk
from quicrig.tasks.upstream.checkout import Checkout
from quicrig.tasks.upstream.programs import provide_programs, version_in
from quicrig.tasks.upstream.project import Project
from quicrig.tasks.upstream.registry import resolved, with_ours

_THEIR_CLEANER = "alpine:3.18"
_AGENT_TIMEOUT_S = 1800


def run_upstream(
    checkout: Checkout,
    arguments: Sequence[str],
    settings: Sequence[str],
    docker: Docker,
    progress: Progress,
) -> int:
    """Returns the exit status."""
    with contextlib.ExitStack() as undo:
        # Upstream mounts its own folders from /tmp, so the engine can see this one too.
        scratch = undo.enter_context(tempfile.TemporaryDirectory(dir="/tmp", prefix="quicrig_"))
        plug_in = _PlugIn(checkout, Path(scratch), settings, docker, progress, undo)
        run, theirs = checkout.run, checkout.run.get_quic_implementations
        run.get_quic_implementations = lambda: with_ours(theirs(), run.Role)
        run.MEASUREMENTS.append(plug_in.measurement)
        run.InteropRunner = _plugged(run.InteropRunner, plug_in, Path.cwd())
        sys.argv = ["run.py", *arguments]
        with contextlib.chdir(checkout.folder):
            return int(run.main())


def _plugged(runner: Any, plug_in: "_PlugIn", home: Path) -> type:
    """Upstream must work in its checkout, but the user's paths are relative to `home`."""

    class Runner(runner):  # type: ignore[misc]
        def __init__(self, **given: Any) -> None:
            self._given = given
            self._shown_log_dir = given["log_dir"] or time.strftime("logs_%Y-%m-%dT%H:%M:%S")
            output = given["output"] and str(home / given["output"])
            super().__init__(
                **given | {"log_dir": str(home / self._shown_log_dir), "output": output}
            )

        def run(self) -> Any:
            given = self._given
            used = {name for pair in given["client_server_pairs"] for name in pair}
            chosen = {name: given["implementations"][name] for name in sorted(used)}
            images = {name: implementation["image"] for name, implementation in chosen.items()}
            for name, stack in plug_in.set_up(images, given["measurements"]).items():
                # Upstream puts it into a shell's command line as it is.
                chosen[name]["image"] = shlex.quote(stack.entry.image)
            failures = super().run()
            if plug_in.measurement in given["measurements"]:
                print(f"BG is bulkgoodput, measured across {LINK}.")
            tests = [_word(result) for result in _entries(self.test_results)]
            measured = [
                _word(getattr(m, "result", None)) for m in _entries(self.measurement_results)
            ]
            return grounds.exit_status(failures, tests, measured)

        def _check_impl_is_compliant(self, name: str, role: Any) -> Any:
            plug_in.prepare_compliance_check(name)
            return super()._check_impl_is_compliant(name, role)

        def _run_test(self, server: str, client: str, repetition: str | None, test: Any) -> Any:
            if reason := plug_in.prepare_test(server, client, test):
                plug_in.note(f"{test.name()} is unsupported: {reason}")
                return plug_in.unsupported, None
            once, outcomes = super()._run_test, []
            counts = grounds.on_faithful_link(
                lambda: outcomes.append(once(server, client, repetition, test)),
                Path(self._log_dir, f"{server}_{client}", test.name(), repetition or ""),
                plug_in.note,
            )
            return outcomes[-1] if counts else (None, None)

        def _run_measurement(self, server: str, client: str, test: Any) -> Any:
            measured = super()._run_measurement(server, client, test)
            # This is what upstream holds for a measurement that it never made.
            return {} if measured.result is None else measured

        def _export_results(self) -> None:
            # Upstream's page makes its links from this.
            self._log_dir = self._shown_log_dir
            super()._export_results()

    return Runner


def _entries(table: Any) -> list[Any]:
    """Upstream keeps results by server, client and test."""
    return [entry for row in table.values() for pair in row.values() for entry in pair.values()]


def _word(result: Any) -> str:
    return getattr(result, "value", "")


class _PlugIn:
    def __init__(
        self,
        checkout: Checkout,
        scratch: Path,
        settings: Sequence[str],
        docker: Docker,
        progress: Progress,
        undo: contextlib.ExitStack,
    ) -> None:
        self._checkout, self._scratch, self._docker = checkout, scratch, docker
        self._progress, self._undo = progress, undo
        run_id = f"upstream-{secrets.token_hex(4)}"
        self._labels = labels_of(run_id)
        self._tools = INFRASTRUCTURE["tools"].reference
        self._start_tools = [*label_options(self._labels), self._tools]
        self._project = Project(docker, checkout.folder, checkout.compose, scratch / "compose.json")
        for name in ("www", "bin"):
            (scratch / name).mkdir()
        self._bulk = Bulk(settings, scratch / "www", self._call_agent)
        self.measurement = self._bulk.as_measurement(checkout.run.testcase)
        self.unsupported = checkout.run.testcase.TestResult.UNSUPPORTED

    def note(self, text: str) -> None:
        self._progress.say(f"note: {text}")

    def set_up(self, images: Mapping[str, str], measurements: Sequence[Any]) -> dict[str, Stack]:
        """Only now has upstream read its command line, and said which stacks it needs."""
        docker = self._docker
        docker.engine_version()
        self._project.require_idle()
        self._stacks = resolved(images, docker)
        entries = {stack.entry.image: stack.entry for stack in self._stacks.values()}.values()
        for entry in entries:
            if entry.problem:
                self.note(f"{entry.problem}; upstream will call {entry.name} not compliant")
        means = self._find_means(any(any(m.additional_containers()) for m in measurements))
        names = (
            ("tools",) if means.has_their_simulator and means.has_their_iperf else ("tools", "sim")
        )
        recipes = [recipe_of(entry) for entry in entries if entry.is_built_in]
        Builder(docker, self._progress).ensure([*(INFRASTRUCTURE[n] for n in names), *recipes])

        self._undo.callback(remove_labelled, docker, RUN_LABEL, self._labels[RUN_LABEL])
        self._undo.callback(self._project.remove)
        if self.measurement in measurements:
            machine = describe_machine(docker, self._tools, self._labels)
            cores = choose_cores(load_profile("local"), machine)
            require_pinning(docker, self._tools, self._labels, cores["server"])
            means = dataclasses.replace(means, cores=cores)
        grants_memlock = docker.grants_memlock(self._tools, self._labels)
        self._means = means = dataclasses.replace(means, grants_memlock=grants_memlock)
        if not self._is_available(_THEIR_CLEANER):
            self._checkout.run.testcase.docker_cleanup_dir = self._empty_folder
        provide_programs(self._scratch / "bin", docker, self._start_tools, self.note)
        self._project.try_out(services.for_test(self._checkout.compose, means, {}))
        path = os.pathsep.join([str(self._scratch / "bin"), *os.get_exec_path()])
        os.environ.update(self._project.variables, PATH=path, **without_proxies())
        return self._stacks

    def _find_means(self, uses_iperf: bool) -> services.Means:
        docker, theirs = self._docker, self._checkout.compose["services"]
        engine = version_in(docker.engine_version())
        asking = [*docker.compose_command, "version", "--short"]
        compose = version_in(docker.host.run(asking, timeout_s=60).stdout)
        names_interfaces = engine >= (28, 1) and compose >= (2, 36)
        # From 28.0 on an engine orders interfaces at will, and only our simulator can cope.
        if not (is_ordered := names_interfaces or engine < (28, 0)):
            self.note("upstream's simulator needs Compose 2.36 and Docker 28.1, so ours is used")
        has_simulator = is_ordered and self._is_available(theirs["sim"]["image"])
        has_iperf = not uses_iperf or self._is_available(theirs["iperf_server"]["image"])
        script = str(shutil.copy(resources.COMPOSE / "upstream/router.py", self._scratch))
        sim = INFRASTRUCTURE["sim"].reference
        return services.Means(
            self._tools, sim, script, self._labels, names_interfaces, has_simulator, has_iperf
        )

    def _is_available(self, image: str) -> bool:
        if self._docker.image(image) or not (refusal := self._docker.pull(image)):
            return True
        self.note(f"{image} is missing and cannot be pulled, so ours takes its place")
        self._progress.debug(refusal)
        return False

    def prepare_compliance_check(self, name: str) -> None:
        stacks = dict.fromkeys(ROLES, self._stacks[name])
        self._project.prepare(services.for_test(self._checkout.compose, self._means, stacks))

    def prepare_test(self, server: str, client: str, test: Any) -> str:
        """Returns the reason, if the pair cannot take the test."""
        original, means = self._checkout.compose, self._means
        stacks: dict[Role, Stack] = {"server": self._stacks[server], "client": self._stacks[client]}
        if test is self.measurement:
            cell = self._bulk.choose(**stacks)
            self._project.prepare(services.for_bulk(original, means, cell))
            return cell.skip_reason
        uses_iperf = any(test.additional_containers())
        self._project.prepare(services.for_test(original, means, stacks, test.name(), uses_iperf))
        return ""

    def _call_agent(self, function: str, mounts: Mapping[str, Path | str], argument: object) -> Any:
        code = f"import agent.files as f, json; print(json.dumps(f.{function}({argument!r})))"
        return json.loads(self._in_tools(mounts, "python3", "-c", code))

    def _empty_folder(self, folder: str) -> None:
        """What an endpoint has made in it belongs to root."""
        if any(Path(folder).iterdir()):
            self._in_tools({"/left": folder}, "find", "/left", "-mindepth", "1", "-delete")

    def _in_tools(self, mounts: Mapping[str, Path | str], *command: str) -> str:
        volumes = (f"--volume={source}:{target}" for target, source in mounts.items())
        options = ("--rm", "--network=none", *volumes, *self._start_tools)
        return self._docker.run("run", *options, *command, timeout_s=_AGENT_TIMEOUT_S)
