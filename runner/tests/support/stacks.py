"""The built-in stacks, and which of their pairs the tests run."""

import os

from quicrig.stacks.entries import built_in_entries
from support import cli

# `make test-full` sets it. Without it, each stack meets only itself and a reference.
IS_FULL = os.environ.get("QUICRIG_FULL") == "1"
REFERENCE = "picoquic"

_ENTRIES = built_in_entries().values()
PAPER = ("msquic", "lsquic", "quiche", "picoquic")
TUNED = tuple(entry.name for entry in _ENTRIES if entry.is_tuned)
TUNED_WITH_HTTP3 = tuple(e.name for e in _ENTRIES if e.is_tuned and "3" in e.http_versions)
STOCK_PEERS = tuple(entry.name for entry in _ENTRIES if not entry.is_tuned)


def among(stacks):
    """The options that select every pair of these."""
    return f"-s {','.join(stacks)} -c {','.join(stacks)}"


def meet(folder, stacks, line, reference=REFERENCE):
    """Runs the pairs of these stacks, and requires that each of them has its cells."""
    pairs = {(server, client) for server in stacks for client in stacks}
    if IS_FULL:
        finished = cli.run(folder / "run", f"{among(stacks)} {line}")
    else:
        pairs = {pair for pair in pairs if reference in pair or pair[0] == pair[1]}
        others = [stack for stack in stacks if stack != reference]
        cli.run(folder / "reference", f"{among(stacks)} -i {reference} {line}")
        cli.run(folder / "themselves", f"{among(others)} --same-stack {line}")
        finished = cli.invoke("merge", "reference", "themselves", "-l", "run", cwd=folder)
        finished.directory = folder / "run"
    assert {(cell["server"], cell["client"]) for cell in finished.cells} == pairs, finished.stderr
    return finished, len(pairs)
