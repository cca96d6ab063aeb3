"""One run from start to end. `perform` is its steps, in order."""

import functools
import threading
from dataclasses import dataclass
from pathlib import Path

from quicrig.basics.progress import Progress
from quicrig.hosts.docker import Docker
from quicrig.lanes.preparation import prepare_lanes, testbed_for
from quicrig.planning.known_failures import load_known_failures
from quicrig.planning.plan import make_plan
from quicrig.planning.selection import choose, command_for
from quicrig.results.model import Run, Selection
from quicrig.results.recorder import Recorder
from quicrig.running import record
from quicrig.running.execute import Conditions
from quicrig.running.provision import with_our_images, with_their_images
from quicrig.running.scheduler import Policy, Scheduler, Wording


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


def perform(request: Request, docker: Docker, progress: Progress, wording: Wording) -> Run:
    # Select. Every mistake of the user's shows before Docker is asked for anything.
    record.require_folder_for(request.json_file, request.directory)
    earlier = record.earlier_run(request.directory, request.selection, request.resume)
    selection = (earlier and earlier.selection) or request.selection
    known = load_known_failures(selection.known_failures)
    choice = choose(selection)
    for key in choice.idle_settings:
        progress.say(f"note: the setting {key} concerns none of the selected tests", "yellow")

    # Plan. Only its labels tell what somebody else's image can do, so those images come first.
    plan = make_plan(with_their_images(choice, docker, progress))

    # Attach. The cards are checked before our images, which may take a quarter of an hour to build.
    with testbed_for(plan, docker) as testbed:
        plan = with_our_images(plan, docker, progress)
        run_id = earlier.id if earlier else record.new_id()
        machine, carriers = prepare_lanes(plan, run_id, testbed, docker, progress)

        # Execute and judge each attempt, and record it as soon as it ends.
        run = record.header(run_id, plan, machine, docker.engine_version())
        recorder = Recorder(request.directory, record.continued(earlier, run) if earlier else run)
        try:
            record.add_unrunnable(recorder, plan)
            policy = Policy(
                jobs=request.jobs or machine.default_jobs,
                retries=request.retries,
                seed=recorder.header.seed or 0,
                command_for=functools.partial(command_for, selection),
                wording=wording,
            )
            conditions = Conditions(request.saves_files, threading.Event())
            waiting = [cell for cell in plan.runnable if not recorder.has_finished(cell.key)]
            Scheduler(recorder, progress, conditions, policy).run(waiting, carriers)
        finally:
            # An interrupted run is concluded too, so that what it has can be read.
            run = record.conclude(recorder, plan, known, request.json_file)
    return run
