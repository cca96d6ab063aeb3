"""`quicrig run`, but of listed cells alone: each fault concerns few tests, and a run is a matrix.

Usage: sparse_run.py CELLS.json ARGUMENT...  The file lists pairs of a stack and a test.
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
    return [cell for cell in cells if [cell.server.name, cell.test.name] in wanted]


plan.cells_for = plan_wanted
cli.main()
