"""How a run's record begins, is taken up again, and is concluded."""

import secrets
import time
from collections.abc import Sequence
from pathlib import Path

from quicrig import __version__
from quicrig.basics.errors import UsageError
from quicrig.lanes.machine import Machine
from quicrig.planning.known_failures import KnownFailure, marked, stale_entries
from quicrig.planning.plan import Plan
from quicrig.planning.selection import command_for
from quicrig.results.exports import write_exports
from quicrig.results.keys import key_name
from quicrig.results.model import HostInfo, Outcome, Run, Selection, StackInfo, TestInfo, load_run
from quicrig.results.recorder import Recorder, cannot_write, require_unused
from quicrig.results.summary import notes
from quicrig.running.tally import blank_result
from quicrig.stacks.entries import Stack
from quicrig.stacks.libraries import libraries_in
from quicrig.stacks.pinning import registry_digests


def new_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"


def require_folder_for(json_file: Path | None, directory: Path) -> None:
    if json_file and not json_file.parent.is_dir() and json_file.parent != directory:
        raise UsageError(f"the folder of {json_file} does not exist. Make it first.")


def earlier_run(directory: Path, selection: Selection, resume: bool) -> Run | None:
    if not resume:
        require_unused(directory, ", or continue the run in it with --resume")
        return None
    earlier = load_run(directory)
    if earlier.selection is None:
        raise UsageError(f"{directory} does not say what was selected, so it cannot be resumed.")
    if selection.model_dump() not in (
        earlier.selection.model_dump(),
        Selection().model_dump(),
    ):
        raise UsageError(
            f"the run in {directory} had another selection. Resume it with "
            f"`quicrig run --resume -l {directory}` alone."
        )
    return earlier


def header(run_id: str, plan: Plan, machine: Machine, engine: str) -> Run:
    selection, lineup = plan.choice.selection, plan.choice.lineup
    return Run(
        id=run_id,
        quicrig_version=__version__,
        start_time=time.time(),
        planned_cells=len(plan.cells),
        matrix=tuple(map(key_name, plan.matrix)) if selection.shard else (),
        seed=secrets.randbits(32),
        profile=Path(selection.profile).stem,
        profile_values=plan.choice.profile.model_dump(mode="json", exclude_defaults=True),
        host=HostInfo(
            cpu=machine.cpu,
            cores=len(machine.allowed_cpus),
            kernel=machine.kernel,
            engine=engine,
            governor=machine.governor,
            has_huge_files=machine.has_huge_files,
        ),
        experiment=selection.experiment,
        servers=tuple(stack.name for stack in lineup.servers),
        clients=tuple(stack.name for stack in lineup.clients),
        stacks=_described([*lineup.servers, *lineup.clients]),
        tests={
            test.name: TestInfo(
                abbreviation=test.abbreviation,
                description=test.description,
                is_measurement=test.is_measurement,
            )
            for test in plan.choice.tests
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


def continued(earlier: Run, now: Run) -> Run:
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


def add_unrunnable(recorder: Recorder, plan: Plan) -> None:
    for cell in plan.cells:
        if reason := cell.image_problem or cell.skip_reason:
            outcome = Outcome.ERROR if cell.image_problem else Outcome.SKIPPED
            command = command_for(plan.choice.selection, cell, recorder.header.seed or 0)
            recorder.add(
                blank_result(cell, outcome, reason).model_copy(update={"command": command})
            )
    recorder.save()


def conclude(
    recorder: Recorder, plan: Plan, known: Sequence[KnownFailure], json_file: Path | None
) -> Run:
    selection = plan.choice.selection
    try:
        recorder.arrange([cell.key for cell in plan.cells])
        for cell in recorder.cells() if selection.known_failures else ():
            recorder.add(marked(cell, known))
        remarks = (*notes(recorder.cells()), *stale_entries(recorder.cells(), known))
        # A shard sees too few cells for these, so they are left to `merge`.
        closing = {"end_time": time.time(), "notes": () if selection.shard else remarks}
        recorder.header = recorder.header.model_copy(update=closing)
        recorder.save()
        # The tables and upstream's file need no attempts, which are most of a large run.
        cells = tuple(cell.model_copy(update={"attempts": ()}) for cell in recorder.cells())
        run = recorder.header.model_copy(update={"cells": cells})
        write_exports(run, recorder.directory, json_file)
    except OSError as error:
        raise cannot_write(error, recorder.directory) from None
    finally:
        recorder.close()
    return run
