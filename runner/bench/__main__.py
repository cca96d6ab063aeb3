"""`make bench` runs every part; `make bench ONLY="speed judging"` runs those named."""

import sys

from bench.dashboard import dashboard
from bench.runner import cell_cost, judging, memory, parallel
from bench.speed import speed
from bench.steadiness import back_to_back, large_file
from quicrig.errors import unknown

PARTS = {
    part.__name__: part
    for part in (speed, large_file, back_to_back, cell_cost, judging, parallel, memory, dashboard)
}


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
