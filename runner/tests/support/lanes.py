"""A real lane, without a run around it."""

import os
import secrets
from contextlib import closing, contextmanager

from quicrig.evidence import ROLES
from quicrig.hosts.docker import Docker
from quicrig.hosts.host import Host
from quicrig.hosts.ownership import Owner
from quicrig.lanes.attach import wire
from quicrig.lanes.lane import Lane, LaneSpec
from quicrig.planning.profiles import load_profile


@contextmanager
def direct_lane(tools_image, files_bytes=0):
    owner = Owner.this_process().label()
    spec = LaneSpec(secrets.token_hex(4), owner, tools_image, None, files_bytes)
    with closing(Lane(Docker(Host()), spec)) as lane:
        lane.start()
        yield lane


def wired(lane, cell):
    cores = dict.fromkeys(ROLES, (min(os.sched_getaffinity(0)),))
    return wire(cell, load_profile("local"), lane.reset(), cores)
