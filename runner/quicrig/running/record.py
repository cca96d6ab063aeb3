"""How a run's record begins, and how it is concluded."""

import hashlib
import os
import secrets
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from quicrig import __version__
from quicrig.lanes.contract import INHERITED_VARIABLES
from quicrig.lanes.machine import Machine
from quicrig.planning.known_failures import marked, stale_entries
from quicrig.planning.plan import Plan
from quicrig.planning.selection import Choice, command_for
from quicrig.results.exports import write_exports
from quicrig.results.keys import key_name
from quicrig.results.model import HostInfo, Options, Outcome, Run, StackInfo, TestInfo
from quicrig.results.recorder import Recorder
from quicrig.results.summary import notes
from quicrig.running.tally import blank_result
from quicrig.stacks.entries import Stack, is_profile_guided
from quicrig.stacks.images import INFRASTRUCTURE, shaper_recipe
from quicrig.stacks.libraries import libraries_in
from quicrig.stacks.pinning import registry_digests
from quicrig.testcase import TestCase


def outline(choice: Choice, options: Options, environment: Mapping[str, str]) -> Run:
    """What is known of a run before Docker is asked for anything."""
    selection = choice.selection
    apparatus = {"quicrig": __version__}
    apparatus |= {name: _digest(environment.get(name, "")) for name in INHERITED_VARIABLES}
    for test in choice.tests:
        apparatus[f"{test.name}.scenario"] = test.scenario or "none"
        apparatus[f"{test.name}.definition"] = _definition(test)
    return Run(
        id=f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}",
        quicrig_version=__version__,
        seed=secrets.randbits(32),
        profile=Path(selection.profile).stem,
        profile_values=choice.profile.model_dump(mode="json", exclude_defaults=True),
        apparatus=apparatus,
        experiment=selection.experiment,
        tests={
            test.name: TestInfo(
                abbreviation=test.abbreviation,
                description=test.description,
                is_measurement=test.is_measurement,
                metrics=test.metrics,
            )
            for test in choice.tests
        },
        selection=selection,
        options=options,
        cells=(),
    )


def _definition(test: TestCase) -> str:
    """Its data. A check may be mended between two sittings, and so may the words."""
    idle = ("check", "description", "abbreviation", "scenario", "expected_s", "perf")
    data = {key: value for key, value in vars(test).items() if key not in idle}
    return _digest(repr(data) + (repr(test.perf) if test.perf else ""))


def _digest(text: str) -> str:
    """A variable may hold a secret."""
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:12] if text else "none"


def header(begun: Run, plan: Plan, machine: Machine, engine: str) -> Run:
    """Adds to the outline what the images and the machine have told."""
    lineup = plan.choice.lineup
    tools = {f"{name} image": INFRASTRUCTURE[name].reference for name in ("sim", "tools")}
    if any(cell.shape for cell in plan.cells):
        tools["shaper image"] = shaper_recipe().reference
    told = {
        "start_time": time.time(),
        "planned_cells": len(plan.cells),
        "matrix": tuple(map(key_name, plan.matrix)) if plan.choice.selection.shard else (),
        "apparatus": begun.apparatus | tools,
        "host": HostInfo(
            cpu=machine.cpu,
            cores=len(machine.allowed_cpus),
            kernel=machine.kernel,
            engine=engine,
            governor=machine.governor,
            has_huge_files=machine.has_huge_files,
        ),
        "servers": tuple(stack.name for stack in lineup.servers),
        "clients": tuple(stack.name for stack in lineup.clients),
        "stacks": _described([*lineup.servers, *lineup.clients]),
    }
    return begun.model_copy(update=told)


def _described(stacks: Sequence[Stack]) -> dict[str, StackInfo]:
    return {
        stack.name: StackInfo(
            image=stack.entry.image,
            image_id=stack.entry.found.id if stack.entry.found else "",
            image_digests=registry_digests(stack.entry.found.digests) if stack.entry.found else (),
            image_created=stack.entry.found.created if stack.entry.found else "",
            tier="tuned" if stack.is_tuned else "stock",
            datapath=stack.datapath,
            baseline_of=stack.judged_name if stack.entry.baseline_of else "",
            url=stack.entry.url,
            version=stack.entry.label("version"),
            origin=stack.entry.label("origin"),
            libraries=libraries_in(stack.entry.label("libraries")),
            is_profile_guided=is_profile_guided(stack.entry.labels),
        )
        for stack in stacks
    }


def add_unrunnable(recorder: Recorder, plan: Plan) -> None:
    for cell in plan.cells:
        if reason := cell.image_problem or cell.skip_reason:
            outcome = Outcome.ERROR if cell.image_problem else Outcome.SKIPPED
            command = command_for(plan.choice.selection, cell, recorder.header.seed or 0)
            recorder.add(
                blank_result(cell, outcome, reason).model_copy(update={"command": command})
            )
    recorder.save()


def conclude(recorder: Recorder, plan: Plan) -> Run:
    selection, known = plan.choice.selection, plan.choice.known
    recorder.arrange([cell.key for cell in plan.cells])
    for cell in recorder.cells() if selection.known_failures or selection.baselines else ():
        recorder.add(marked(cell, known, plan.choice.lineup.baseline_names))
    remarks = (*notes(recorder.cells()), *stale_entries(recorder.cells(), known))
    # A shard sees too few cells for these, so they are left to `merge`.
    closing = {"end_time": time.time(), "notes": () if selection.shard else remarks}
    # The tables and upstream's file need no attempts, which are most of a large run.
    cells = tuple(cell.model_copy(update={"attempts": ()}) for cell in recorder.cells())
    run = recorder.header.model_copy(update={**closing, "cells": cells})
    try:
        write_exports(run, recorder.directory, recorder.directory)
        # Only a run that has its exports has ended. Another is taken up again.
        recorder.header = recorder.header.model_copy(update=closing)
    finally:
        recorder.save()
    return run
