"""`make bench` runs every part; `make bench ONLY="speed judging"` runs those named."""

import sys

from bench.dashboard import dashboard
from bench.inputs import growth, refusals
from bench.leaks import leaks
from bench.noise import bystanders, false_alarms, honest_clocks, planted_losses, steering
from bench.placement import placement
from bench.runner import cell_cost, diagnosis, judging, memory, parallel
from bench.speed import offloads, speed
from bench.steadiness import back_to_back, large_file
from bench.wide_area import against_ns3, wide_area
from bench.workloads import own_code, workloads
from quicrig.basics.errors import unknown

OF_ENDPOINTS = (speed, offloads, workloads, own_code, leaks, placement, large_file, back_to_back)
OF_RUNNER = (cell_cost, judging, diagnosis, parallel, memory, refusals, growth, dashboard)
OF_NOISE = (false_alarms, planted_losses, honest_clocks, bystanders, steering)
OF_LINK = (wide_area, against_ns3)
PARTS = {part.__name__: part for part in (*OF_ENDPOINTS, *OF_LINK, *OF_NOISE, *OF_RUNNER)}


def main(names: list[str]) -> int:
    for name in set(names) - PARTS.keys():
        sys.exit(str(unknown("part", name, PARTS)))
    missed = 0
    for name in names or PARTS:
        for target in PARTS[name]():
            print(target, flush=True)
            missed += not target.is_met
    return 1 if missed else 0


sys.exit(main(sys.argv[1:]))
