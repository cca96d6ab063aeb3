"""Lets cells of different settings and profiles take turns, on lanes that stay open.

A run has one profile, and starting one for each transfer would take longer than the transfers.
"""

import dataclasses
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rich.console import Console

from quicrig.basics.progress import Progress
from quicrig.hosts.docker import Docker
from quicrig.hosts.host import Host
from quicrig.hosts.ownership import labels_of
from quicrig.hosts.sharing import Sharing
from quicrig.lanes.carrier import Carrier
from quicrig.lanes.lane import Lane
from quicrig.lanes.preparation import prepare_lanes
from quicrig.planning.plan import Plan, make_plan
from quicrig.planning.selection import choose
from quicrig.results.model import Sample, Selection
from quicrig.running.execute import Conditions, Execution
from quicrig.running.provision import with_our_images, with_their_images
from quicrig.running.tally import Trial
from quicrig.stacks.images import INFRASTRUCTURE

_RUN_ID = "bench"


@dataclasses.dataclass(frozen=True)
class Pair:
    """One cell of `bulkgoodput`, under the name of the way in which it is measured."""

    way: str
    server: str
    client: str
    settings: tuple[str, ...] = ()
    profile: str = "local"
    implementations: str = ""

    def __str__(self) -> str:
        return f"{' to '.join(dict.fromkeys((self.server, self.client)))} ({self.way})"


@contextmanager
def open_lanes(first: Sequence[Pair]) -> Iterator[Callable[[Pair], Sample]]:
    """Gives the function that takes a sample. Later pairs may only mix the first ones' stacks."""
    docker, progress = Docker(Host()), Progress(Console(stderr=True))
    conditions = Conditions(saves_files=False, stop=threading.Event())
    plans: dict[Pair, Plan] = {}
    lanes: dict[str, tuple[Carrier, Lane]] = {}

    def plan_of(pair: Pair) -> Plan:
        if pair not in plans:
            own = {"servers": (pair.server,), "clients": (pair.client,), "tests": ("bulkgoodput",)}
            choice = choose(Selection.model_validate(own | dataclasses.asdict(pair)))
            plan = make_plan(with_their_images(choice, {}, docker, progress))
            plans[pair] = with_our_images(plan, docker, progress)
        return plans[pair]

    def sample_of(pair: Pair) -> Sample:
        [cell], (carrier, lane) = plan_of(pair).cells, lanes[pair.profile]
        with tempfile.TemporaryDirectory() as folder:
            verdict = Execution(lane, Trial(cell), 0, Path(folder), conditions).run(carrier).verdict
        return verdict.sample or sys.exit(f"{pair}: {verdict.reason}")

    by_profile = {pair.profile: plan_of(pair) for pair in first}
    tools = INFRASTRUCTURE["tools"].reference
    with ExitStack() as opened:
        sharing = Sharing(docker, tools, labels_of(_RUN_ID), True, progress.say, conditions.stop)
        opened.enter_context(sharing.measuring())
        for profile, plan in by_profile.items():
            cells = [plans[pair].cells[0] for pair in first if pair.profile == profile]
            whole = dataclasses.replace(plan, cells=cells)
            carrier = prepare_lanes(whole, _RUN_ID, None, docker, progress)[1].direct
            lanes[profile] = carrier, (lane := carrier.new_lane())
            opened.callback(lane.close)
            lane.start()
        yield sample_of
