"""Writes the folder of a new stack."""

import os
from pathlib import Path

from quicrig.basics import resources
from quicrig.basics.errors import UsageError
from quicrig.basics.outputs import changing, claimed
from quicrig.stacks.entries import MANIFEST_FILE
from quicrig.stacks.stack_files import name_problem

# Each file, and its source in implementations/.
_SOURCES = {
    MANIFEST_FILE: "template/manifest.template",
    "Dockerfile": "template/Dockerfile",
    "entrypoint.sh": "template/entrypoint.sh",
    "network.sh": "debian-peers/network.sh",
    "example.py": "template/example.py",
}


def write_stack(name: str, folder: Path) -> list[str]:
    """Returns the files' names. If one of them is there already, none is written."""
    if problem := name_problem(name):
        raise UsageError(f"{problem} Choose another name.")
    if taken := [file for file in _SOURCES if os.path.lexists(folder / file)]:
        raise UsageError(
            f"{folder} already holds {', '.join(taken)}, and nothing is overwritten. "
            "Name another folder with -o."
        )
    try:
        with claimed(folder), changing(folder) as draft:
            for file, source in _SOURCES.items():
                text = (resources.IMPLEMENTATIONS / source).read_text(encoding="utf-8")
                draft.file(folder / file).write_text(text.replace("@NAME@", name), encoding="utf-8")
    except OSError as error:
        raise UsageError(
            f"cannot write into {folder}: {error.strerror}. Name another folder with -o."
        ) from None
    return list(_SOURCES)
