"""Small files as people and other programs write them, each with a trait that is easily misread."""

from pathlib import Path

INPUTS = Path(__file__).parents[1] / "fixtures/inputs"

_NUMBERS = ",".join(map(str, range(1300, 1500)))
_ALIASES = "".join(f", &a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(12))
_SIDES = "format: 1\nclient: {attachment: veth}\nserver:\n  attachment: veth\n"
# A command line, and the text of the file `input` that it names.
PAST_A_LIMIT = {
    "aliases": ("run --estimate ./input", f"format: 1\ntests: [&a0 [x]{_ALIASES}]\n"),
    "values": ("run --estimate ./input", f"format: 1\ntests: [{'x,' * 500_000}]\n"),
    "depth": ("run --estimate ./input", "[" * 500_000),
    "bytes": ("run --estimate ./input", "#" * (2 << 20)),
    "sweeps": (
        " ".join(
            ["run --estimate", *(f"--sweep {k}={_NUMBERS}" for k in ("mtu", "size", "window"))]
        ),
        "",
    ),
    "cells": (
        f"run --estimate -t bulkgoodput --sweep mtu={_NUMBERS} --sweep size={_NUMBERS[:99]}",
        "",
    ),
    "cores": ("run --estimate --profile ./input", f"{_SIDES}  cores: {'0-8000,' * 140_000}1\n"),
    "rows": ("import input -l run", "server,client,goodput\n" + "a,b,1\n" * 300_000),
}


def past_a_limit(name: str, folder: Path) -> list[str]:
    """The arguments of a command that is to run in the folder."""
    line, text = PAST_A_LIMIT[name]
    (folder / "input").write_text(text)
    return line.split()
