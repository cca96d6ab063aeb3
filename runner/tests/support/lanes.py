"""A real lane, without a run around it."""

import os
import secrets
from contextlib import closing, contextmanager

from quicrig.attach import wire
from quicrig.docker import Docker
from quicrig.evidence import ROLES
from quicrig.host import Host
from quicrig.lane import Lane, LaneSpec
from quicrig.ownership import Owner
from quicrig.profiles import load_profile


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
