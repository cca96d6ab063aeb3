"""`quicrig run`, but of listed cells alone: each fault concerns few tests, and a run is a matrix.

Usage: sparse_run.py CELLS.json ARGUMENT...  The file lists pairs of a stack and a test.
"""

import json
import sys
from pathlib import Path

from quicrig import cli
from quicrig.planning import selection

wanted = json.loads(Path(sys.argv.pop(1)).read_text())
plan_all = selection.plan


def plan_wanted(*arguments, **options):
    cells = plan_all(*arguments, **options)
    return [cell for cell in cells if [cell.server.name, cell.test.name] in wanted]


selection.plan = plan_wanted
cli.main()
