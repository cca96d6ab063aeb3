"""Writes the folder of a new stack."""

import os
from pathlib import Path

from quicrig.basics import resources
from quicrig.basics.errors import UsageError
from quicrig.basics.outputs import changing, claimed
from quicrig.stacks.entries import MANIFEST_FILE
from quicrig.stacks.stack_files import name_problem

# Each file, and its source in implementations/.
_STOCK = {
    MANIFEST_FILE: "template/manifest.template",
    "Dockerfile": "template/Dockerfile",
    "entrypoint.sh": "template/entrypoint.sh",
    "network.sh": "debian-peers/network.sh",
    "example.py": "template/example.py",
}
# A built-in stack that uses nothing but the public SDK, so every test of it is one of the scaffold.
_TUNED_MODEL = "libngtcp2"


def _tuned_sources() -> dict[str, str]:
    model = resources.IMPLEMENTATIONS / _TUNED_MODEL
    own = ["Dockerfile", "library.sh", *sorted(f"src/{f.name}" for f in model.glob("src/*.[ch]"))]
    return {MANIFEST_FILE: "template/tuned.template"} | {f: f"{_TUNED_MODEL}/{f}" for f in own}


def write_stack(name: str, folder: Path, is_tuned: bool = False) -> list[str]:
    """Returns the files' names. If one of them is there already, none is written."""
    if problem := name_problem(name):
        raise UsageError(f"{problem} Choose another name.")
    sources = _tuned_sources() if is_tuned else _STOCK
    if taken := [file for file in sources if os.path.lexists(folder / file)]:
        raise UsageError(
            f"{folder} already holds {', '.join(taken)}, and nothing is overwritten. "
            "Name another folder with -o."
        )
    try:
        with claimed(folder), changing(folder) as draft:
            for file, source in sources.items():
                text = (resources.IMPLEMENTATIONS / source).read_text(encoding="utf-8")
                draft.file(folder / file).write_text(text.replace("@NAME@", name), encoding="utf-8")
    except OSError as error:
        raise UsageError(
            f"cannot write into {folder}: {error.strerror}. Name another folder with -o."
        ) from None
    return list(sources)
