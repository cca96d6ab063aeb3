"""Which libraries an image holds, as its label `org.quicrig.libraries` says. No I/O."""

import json
from collections.abc import Mapping

from pydantic import TypeAdapter, ValidationError

from quicrig.results.model import Library
from quicrig.stacks.entries import LABEL_PREFIX

# An image's build lists them there, a line each: name, version and origin, with tabs between.
LISTS = "/usr/share/doc/quicrig/*.tsv"

_LIBRARIES = TypeAdapter(tuple[Library, ...])


def with_libraries(labels: Mapping[str, str], stack: str, listed: str) -> dict[str, str]:
    """What the build found out about the stack's own library beats what its manifest says."""
    rows = (line.split("\t") for line in listed.splitlines())
    found = [dict(zip(Library.model_fields, row, strict=True)) for row in rows if len(row) == 3]
    declared = {key: labels.get(LABEL_PREFIX + key, "") for key in ("version", "origin")}
    own = next(
        (row for row in found if row["name"].casefold() == stack), {"name": stack} | declared
    )
    libraries = [own, *(row for row in found if row is not own)]
    more = {"version": own["version"], "origin": own["origin"], "libraries": json.dumps(libraries)}
    return {**labels, **{LABEL_PREFIX + name: value for name, value in more.items()}}


def libraries_in(label: str) -> tuple[Library, ...]:
    """The label is optional, and anyone's image may bear it."""
    try:
        return _LIBRARIES.validate_json(label)
    except ValidationError:
        return ()
