"""One run from start to end: select, plan, build, execute, record."""

import dataclasses
import functools
import secrets
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from quicrig import __version__
from quicrig.basics.errors import UsageError
from quicrig.basics.progress import Progress
from quicrig.evidence import ROLES
from quicrig.hosts.docker import Docker, Image
from quicrig.hosts.ownership import OWNER_LABEL, RUN_LABEL, Owner, remove_labelled, runs_in_docker
from quicrig.lanes.attach import choose_cores
from quicrig.lanes.carrier import Carrier, VirtualLinks
from quicrig.lanes.hardware import Cards, Testbed, datapaths_in, open_testbed
from quicrig.lanes.lane import LaneSpec
from quicrig.lanes.machine import (
    Machine,
    describe_machine,
    require_cores,
    require_room,
    room_for_files,
)
from quicrig.planning.known_failures import KnownFailure, load_known_failures, marked, stale_entries
from quicrig.planning.plan import Cell, key_name
from quicrig.planning.profiles import profile_file
from quicrig.planning.selection import Plan, command_for, entries_of, inspected, make_plan
from quicrig.results.exports import write_exports
from quicrig.results.model import HostInfo, Outcome, Run, Selection, StackInfo, TestInfo, load_run
from quicrig.results.recorder import Recorder, cannot_write, require_unused
from quicrig.results.summary import notes
from quicrig.running.execute import Conditions
from quicrig.running.scheduler import Policy, Scheduler
from quicrig.running.tally import blank_result
from quicrig.stacks.entries import Entry, Stack
from quicrig.stacks.images import INFRASTRUCTURE, Builder, recipe_of
from quicrig.stacks.libraries import libraries_in
from quicrig.stacks.pinning import load_pins, pinned, registry_digests


@dataclass(frozen=True)
class Request:
    selection: Selection
    directory: Path
    resume: bool = False
    jobs: int | None = None
    retries: int = 0
    saves_files: bool = False
    # A further place for upstream's result file.
    json_file: Path | None = None
    # What the selection's file held when the run began.
    known_failures: tuple[KnownFailure, ...] = ()


def perform(request: Request, docker: Docker, progress: Progress) -> Run:
    earlier = _earlier_run(request)
    selection = (earlier and earlier.selection) or request.selection
    known = load_known_failures(selection.known_failures)
    entries = _entries(selection, docker, progress)
    with ExitStack() as connections:
        testbed = None
        draft = make_plan(selection, entries)
        measured = [cell for cell in draft.cells if cell.is_direct and not cell.skip_reason]
        # Before the images, which may take a quarter of an hour to build.
        if measured and draft.profile.is_on_cards:
            file, datapaths = profile_file(selection.profile), datapaths_in(measured)
            testbed = connections.enter_context(
                open_testbed(draft.profile, file, datapaths, docker)
            )
            testbed.require_usable()
        plan, images = _with_images(selection, entries, docker, progress)
        request = dataclasses.replace(request, selection=selection, known_failures=known)
        return _carry_out(request, earlier, plan, images["tools"], testbed, docker, progress)


def _carry_out(
    request: Request,
    earlier: Run | None,
    plan: Plan,
    tools: Image,
    testbed: Testbed | None,
    docker: Docker,
    progress: Progress,
) -> Run:
    selection = request.selection
    run_id = earlier.id if earlier else f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
    owner = Owner.this_process().label()
    if earlier and runs_in_docker(docker).get(run_id) is False:
        remove_labelled(docker, RUN_LABEL, run_id)
    machine = describe_machine(docker, tools.id, {RUN_LABEL: run_id, OWNER_LABEL: owner})
    runnable = [cell for cell in plan.cells if not cell.skip_reason and not _image_problem(cell)]
    virtual = [cell for cell in runnable if not (testbed and cell.is_direct)]
    require_room(virtual, machine.available_memory_bytes)
    require_cores(virtual, machine)
    measured = [cell for cell in virtual if cell.is_direct]
    cores = choose_cores(plan.profile, machine.allowed_cpus, machine.cores) if measured else {}
    room = max((sum(cell.file_sizes) for cell in runnable), default=0)
    spec = LaneSpec(run_id, owner, INFRASTRUCTURE["tools"].reference, None, room)
    if any("perf" in cell.collect for cell in runnable):
        spec = dataclasses.replace(spec, perf_image=INFRASTRUCTURE["perf"].reference)
    with_simulator = dataclasses.replace(spec, sim_image=INFRASTRUCTURE["sim"].reference)
    simulated = VirtualLinks(docker, with_simulator, plan.profile, cores)
    spec = dataclasses.replace(spec, has_huge_files=machine.has_huge_files)
    room = room_for_files(measured, machine.available_memory_bytes)
    roomy = dataclasses.replace(spec, files_bytes=room)
    direct: Carrier = VirtualLinks(docker, roomy, plan.profile, cores)
    if testbed:
        on_cards = [cell for cell in runnable if cell.is_direct]
        direct = Cards(testbed, spec, on_cards, machine, progress)

    run = _header(run_id, selection, plan, machine, docker.engine_version())
    recorder = Recorder(request.directory, _continued(earlier, run) if earlier else run)
    seed = recorder.header.seed or 0
    try:
        for cell in plan.cells:
            if reason := _image_problem(cell) or cell.skip_reason:
                outcome = Outcome.ERROR if _image_problem(cell) else Outcome.SKIPPED
                command = {"command": command_for(selection, cell, seed)}
                recorder.add(blank_result(cell, outcome, reason).model_copy(update=command))
        recorder.save()
        conditions = Conditions(request.saves_files, threading.Event())
        jobs = request.jobs or machine.default_jobs
        policy = Policy(jobs, request.retries, seed, functools.partial(command_for, selection))
        waiting = [cell for cell in runnable if not recorder.has_finished(cell.key)]
        Scheduler(recorder, progress, conditions, policy).run(waiting, simulated, direct)
    finally:
        finished = _conclude(recorder, plan, request)
    return finished


def _earlier_run(request: Request) -> Run | None:
    directory = request.directory
    if (
        request.json_file
        and not request.json_file.parent.is_dir()
        and request.json_file.parent != directory
    ):
        raise UsageError(f"the folder of {request.json_file} does not exist. Make it first.")
    if not request.resume:
        require_unused(directory, ", or continue the run in it with --resume")
        return None
    earlier = load_run(directory)
    if earlier.selection is None:
        raise UsageError(f"{directory} does not say what was selected, so it cannot be resumed.")
    if request.selection.model_dump() not in (
        earlier.selection.model_dump(),
        Selection().model_dump(),
    ):
        raise UsageError(
            f"the run in {directory} had another selection. Resume it with "
            f"`quicrig run --resume -l {directory}` alone."
        )
    return earlier


def _entries(selection: Selection, docker: Docker, progress: Progress) -> dict[str, Entry]:
    """Every mistake in the selection shows before Docker is asked for anything."""
    entries = entries_of(selection)
    draft, pins = make_plan(selection, entries), load_pins(selection, entries)
    for key in draft.idle_settings:
        progress.say(f"note: the setting {key} concerns none of the selected tests", "yellow")
    docker.engine_version()
    _ = docker.compose_command

    # All shards must see the same labels, or they would divide different matrices.
    used = {stack.entry.name for stack in _stacks_in(draft.matrix)}
    entries = pinned(entries, pins, used, docker, lambda note: progress.say(f"note: {note}"))
    return inspected(entries, docker, pull=used)


def _with_images(
    selection: Selection, entries: dict[str, Entry], docker: Docker, progress: Progress
) -> tuple[Plan, dict[str, Image]]:
    cells = [cell for cell in make_plan(selection, entries).cells if not cell.skip_reason]
    built_in = {s.entry.name: s.entry for s in _stacks_in(cells) if s.entry.is_built_in}
    needs_simulator = any(not cell.is_direct for cell in cells)
    recipes = [INFRASTRUCTURE[name] for name in ("base", "tools", "sim")[: 2 + needs_simulator]]
    recipes += [INFRASTRUCTURE["perf"]] if any("perf" in cell.collect for cell in cells) else []
    recipes += [recipe_of(entry) for entry in built_in.values()]
    images = Builder(docker, progress).ensure(recipes)
    entries |= {name: _with_image(entry, images[name]) for name, entry in built_in.items()}
    return make_plan(selection, entries), images


def _with_image(entry: Entry, image: Image) -> Entry:
    return dataclasses.replace(entry, found=image, labels=image.labels)


def _stacks_in(cells: Iterable[Cell]) -> Iterable[Stack]:
    return (cell.stack(role) for cell in cells for role in ROLES)


def _image_problem(cell: Cell) -> str:
    return cell.server.entry.problem or cell.client.entry.problem


def _header(run_id: str, selection: Selection, plan: Plan, machine: Machine, engine: str) -> Run:
    return Run(
        id=run_id,
        quicrig_version=__version__,
        start_time=time.time(),
        planned_cells=len(plan.cells),
        matrix=tuple(key_name(cell.key) for cell in plan.matrix) if selection.shard else (),
        seed=secrets.randbits(32),
        profile=Path(selection.profile).stem,
        profile_values=plan.profile.model_dump(mode="json", exclude_defaults=True),
        host=HostInfo(
            cpu=machine.cpu,
            cores=len(machine.allowed_cpus),
            kernel=machine.kernel,
            engine=engine,
            governor=machine.governor,
            has_huge_files=machine.has_huge_files,
        ),
        experiment=selection.experiment,
        servers=tuple(stack.name for stack in plan.servers),
        clients=tuple(stack.name for stack in plan.clients),
        stacks=_described([*plan.servers, *plan.clients]),
        tests={
            test.name: TestInfo(
                abbreviation=test.abbreviation,
                description=test.description,
                is_measurement=test.is_measurement,
            )
            for test in plan.tests
        },
        selection=selection,
        cells=(),
    )


def _described(stacks: Sequence[Stack]) -> dict[str, StackInfo]:
    return {
        stack.name: StackInfo(
            image=stack.entry.image,
            image_id=stack.entry.found.id if stack.entry.found else "",
            image_digests=registry_digests(stack.entry.found.digests) if stack.entry.found else (),
            image_created=stack.entry.found.created if stack.entry.found else "",
            tier="tuned" if stack.is_tuned else "stock",
            datapath=stack.datapath,
            url=stack.entry.url,
            version=stack.entry.label("version"),
            origin=stack.entry.label("origin"),
            libraries=libraries_in(stack.entry.label("libraries")),
        )
        for stack in stacks
    }


def _continued(earlier: Run, now: Run) -> Run:
    for name, stack in earlier.stacks.items():
        if stack.image_id and stack.image_id != now.stacks.get(name, StackInfo()).image_id:
            raise UsageError(
                f"the image of {name} has changed since this run began. Start a new run."
            )
    # A cell that never ran, for lack of an image, gets another chance.
    cells = tuple(cell for cell in earlier.cells if cell.attempts)
    kept = {
        "start_time": earlier.start_time,
        "seed": earlier.seed,
        "tcp_ceiling_mbps": earlier.tcp_ceiling_mbps,
        "unfinished": earlier.unfinished,
    }
    return now.model_copy(update={**kept, "cells": cells})


def _conclude(recorder: Recorder, plan: Plan, request: Request) -> Run:
    try:
        recorder.arrange([cell.key for cell in plan.cells])
        known = request.known_failures
        for cell in recorder.cells() if request.selection.known_failures else ():
            recorder.add(marked(cell, known))
        remarks = (*notes(recorder.cells()), *stale_entries(recorder.cells(), known))
        # A shard sees too few cells for these, so they are left to `merge`.
        closing = {"end_time": time.time(), "notes": () if request.selection.shard else remarks}
        recorder.header = recorder.header.model_copy(update=closing)
        recorder.save()
        # The tables and upstream's file need no attempts, which are most of a large run.
        cells = tuple(cell.model_copy(update={"attempts": ()}) for cell in recorder.cells())
        run = recorder.header.model_copy(update={"cells": cells})
        write_exports(run, request.directory, request.json_file)
    except OSError as error:
        raise cannot_write(error, request.directory) from None
    finally:
        recorder.close()
    return run
