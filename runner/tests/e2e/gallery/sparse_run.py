"""`quicrig run`, but of listed cells alone: each fault concerns few tests, and a run is a matrix.

Usage: sparse_run.py CELLS.json ARGUMENT...  The file lists each cell's server, client and test.
"""

import json
import sys
from pathlib import Path

from quicrig import cli
from quicrig.planning import plan

wanted = json.loads(Path(sys.argv.pop(1)).read_text())
plan_all = plan.cells_for


def plan_wanted(*arguments, **options):
    cells = plan_all(*arguments, **options)
    return [c for c in cells if [c.server.name, c.client.name, c.test.name] in wanted]


plan.cells_for = plan_wanted
cli.main()
