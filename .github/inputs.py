"""Turns the action's inputs, which it takes from the environment, into files in a folder.

`stack.json` names the image. `known-failures.yaml` holds the user's list and the peers' faults.
"""

import json
import os
import re
import sys
from pathlib import Path

import yaml

from quicrig.basics.errors import UsageError
from quicrig.planning.known_failures import load_known_failures

PEER_FAULTS = Path(__file__).with_name("peer-faults.yaml")


def own_stacks(name: str, arguments: str) -> set[str]:
    """A peer's name stands for the user's code if their stack bears it, or after -r or --source."""
    swapped = re.findall(r"(?:^|[\s,=])(?:-r)?([\w.-]+)(?==)", arguments)
    return {word.strip().casefold() for word in (name, *swapped)}


def write_files(folder: Path) -> None:
    name = os.environ["NAME"]
    own = own_stacks(name, os.environ["ARGUMENTS"])
    known = [
        *load_known_failures(os.environ["KNOWN_FAILURES"]),
        *(f for f in load_known_failures(PEER_FAULTS) if own.isdisjoint((*f.server, *f.client))),
    ]
    failures = [entry.model_dump(mode="json", exclude_defaults=True) for entry in known]
    (folder / "known-failures.yaml").write_text(yaml.safe_dump({"format": 1, "failures": failures}))
    (folder / "stack.json").write_text(json.dumps({name: {"image": os.environ["IMAGE"]}}))


if __name__ == "__main__":
    try:
        write_files(Path(sys.argv[1]))
    except UsageError as error:
        print(f"quicrig: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
