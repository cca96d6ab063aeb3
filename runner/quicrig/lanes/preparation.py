"""Decides what carries a plan's cells, and makes sure that the hosts can hold them."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager

from quicrig.basics.progress import Progress
from quicrig.hosts.docker import Docker
from quicrig.hosts.ownership import RUN_LABEL, Owner, labels_of, remove_labelled, runs_in_docker
from quicrig.lanes.carrier import Carriers, VirtualLinks
from quicrig.lanes.cores import choose_cores, require_core_for_link, spare_cores
from quicrig.lanes.hardware import Cards, Testbed, open_testbed
from quicrig.lanes.lane import LaneSpec
from quicrig.lanes.machine import (
    Machine,
    describe_machine,
    require_cores,
    require_room,
    room_for_files,
    room_to_grow,
)
from quicrig.planning.plan import Plan
from quicrig.planning.profiles import profile_file
from quicrig.stacks.images import INFRASTRUCTURE, shaper_recipe


@contextmanager
def testbed_for(
    plan: Plan, docker: Docker, progress: Progress
) -> Iterator[tuple[Plan, Testbed | None]]:
    """The profile's hosts and cards, checked but unchanged, if any cell runs on them.

    The plan comes back with the cells skipped that those cards cannot carry.
    """
    profile = plan.choice.profile
    if not (profile.is_on_cards and any(cell.is_direct for cell in plan.runnable)):
        yield plan, None
        return
    with open_testbed(profile, profile_file(plan.choice.selection.profile), docker) as testbed:
        plan = plan.skipping(testbed.obstacle)
        if measured := [cell for cell in plan.runnable if cell.is_direct]:
            testbed.expect_cells(measured)
            testbed.require_usable()
            for remark in testbed.remarks():
                progress.say(f"note: {remark}.", "yellow")
        yield plan, testbed if measured else None


def prepare_lanes(
    plan: Plan, run_id: str, testbed: Testbed | None, docker: Docker, progress: Progress
) -> tuple[Machine, Carriers]:
    # What an earlier sitting of this run left, if it was killed.
    if runs_in_docker(docker).get(run_id) is False:
        remove_labelled(docker, RUN_LABEL, run_id)
    cells, profile, owner = plan.runnable, plan.choice.profile, Owner.this_process().label()
    tools = INFRASTRUCTURE["tools"].reference
    machine = describe_machine(docker, tools, labels_of(run_id))
    virtual = [cell for cell in cells if not (testbed and cell.is_direct)]
    require_room(virtual, machine.available_memory_bytes)
    require_cores(virtual, machine)

    is_profiled = any("perf" in cell.collect for cell in cells)
    spec = LaneSpec(
        run_id,
        owner,
        tools,
        sim_image=None,
        files_bytes=max((sum(cell.file_sizes) for cell in cells), default=0),
        perf_image=INFRASTRUCTURE["perf"].reference if is_profiled else "",
        has_huge_files=machine.has_huge_files,
    )
    sim = INFRASTRUCTURE["sim"].reference
    simulated = VirtualLinks(
        docker, dataclasses.replace(spec, sim_image=sim, has_huge_files=False), profile, {}
    )
    measured = [cell for cell in cells if cell.is_direct]
    if testbed:
        return machine, Carriers(simulated, Cards(testbed, spec, measured, machine, progress))
    cores = choose_cores(profile, machine) if measured else {}
    free_bytes = machine.available_memory_bytes
    room = max(room_for_files(measured, free_bytes), room_to_grow(measured, free_bytes))
    is_shaped = any(cell.shape for cell in measured)
    spare = spare_cores(profile, machine, cores) if is_shaped else []
    require_core_for_link(measured, spare)
    shaper = shaper_recipe().reference if is_shaped else None
    spec = dataclasses.replace(spec, files_bytes=room, sim_image=shaper, is_shaped=is_shaped)
    return machine, Carriers(simulated, VirtualLinks(docker, spec, profile, cores, spare))
