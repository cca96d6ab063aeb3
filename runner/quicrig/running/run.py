"""One run from start to end. `perform` is its steps, in order."""

import functools
import os
import threading
from dataclasses import dataclass, field
from pathlib import Path

from quicrig.basics.outputs import claimed, require_unused
from quicrig.basics.progress import Progress
from quicrig.hosts.docker import Docker
from quicrig.hosts.ownership import labels_of
from quicrig.hosts.sharing import Sharing, do_tests_take_turns
from quicrig.lanes.machine import default_jobs
from quicrig.lanes.preparation import prepare_lanes, testbed_for
from quicrig.planning.plan import make_plan
from quicrig.planning.selection import choose, command_for
from quicrig.results.destinations import require_writable
from quicrig.results.exports import JUNIT_FILE
from quicrig.results.model import Options, Run, Selection
from quicrig.results.recorder import Recorder
from quicrig.running import record, resuming
from quicrig.running.execute import Conditions
from quicrig.running.provision import with_our_images, with_their_images
from quicrig.running.scheduler import Policy, Scheduler, Wording
from quicrig.stacks.entries import Entry
from quicrig.stacks.images import INFRASTRUCTURE

USE_RESUME = ", or continue the run in it with --resume"


@dataclass(frozen=True)
class Request:
    selection: Selection
    directory: Path
    # Only those that were given are set.
    options: Options
    resume: bool = False
    # The entries whose images are settled. An experiment's parts share them, and add to them.
    settled: dict[str, Entry] = field(default_factory=dict)


def perform(request: Request, docker: Docker, progress: Progress, wording: Wording) -> Run:
    # Claim. A build takes minutes, and no other run may begin in the directory meanwhile.
    with claimed(directory := request.directory):
        # Select. Every mistake of the user's shows before Docker is asked for anything.
        earlier = _earlier_run(request, progress)
        selection = (earlier and earlier.selection) or request.selection
        kept = (earlier and earlier.options) or Options()
        options = kept.model_copy(update=request.options.model_dump(exclude_unset=True))
        if options.json_file:
            inputs = (selection.implementations, selection.known_failures, selection.pin)
            spared = (*inputs, selection.profile, directory / JUNIT_FILE)
            require_writable(Path(options.json_file), "-j", spared)
        choice, includes_tests = choose(selection), do_tests_take_turns(os.environ)
        run = record.outline(choice, options, os.environ)
        if earlier:
            resuming.require_same_conditions(earlier, run)
        for note in choice.notes:
            progress.say(f"note: {note}", "yellow")

        # Plan. Only its labels tell what somebody else's image can do, so those images come first.
        plan = make_plan(with_their_images(choice, request.settled, docker, progress))

        # Attach. The cards are checked before our images, which may take long to build.
        with testbed_for(plan, docker, progress) as (plan, testbed):
            plan = with_our_images(plan, docker, progress)
            request.settled.update({n: e for n, e in plan.choice.entries.items() if e.found})
            machine, carriers = prepare_lanes(plan, (earlier or run).id, testbed, docker, progress)

            # Execute and judge each attempt, and record it as soon as it ends.
            run = record.header(run, plan, machine, docker.engine_version())
            recorder = Recorder(directory, resuming.continued(earlier, run) if earlier else run)
            record.add_unrunnable(recorder, plan)
            try:
                policy = Policy(
                    jobs=options.jobs or default_jobs(len(machine.allowed_cpus)),
                    retries=options.retries,
                    seed=recorder.header.seed or 0,
                    command_for=functools.partial(command_for, selection),
                    wording=wording,
                    shards=choice.shard.count,
                )
                conditions = Conditions(options.saves_files, threading.Event())
                waiting = [cell for cell in plan.runnable if not recorder.has_finished(cell.key)]
                tools, labels = INFRASTRUCTURE["tools"].reference, labels_of(recorder.header.id)
                sharing = Sharing(
                    docker, tools, labels, includes_tests, progress.say, conditions.stop
                )
                Scheduler(recorder, progress, conditions, policy, sharing).run(waiting, carriers)
            finally:
                # An interrupted run is concluded too, so that what it has can be read.
                run = record.conclude(recorder, plan)
    return run


def _earlier_run(request: Request, progress: Progress) -> Run | None:
    if not request.resume:
        if not resuming.was_cut_short(request.directory, {"": request.selection}):
            require_unused(request.directory, USE_RESUME)
            return None
        progress.say(f"{request.directory} holds this run, cut short. It goes on from there.")
    return resuming.earlier_run(request.directory, request.selection)
