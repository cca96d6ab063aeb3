"""Whether an image's labels mean what their author hoped. No I/O."""

from collections.abc import Iterator

from quicrig.basics.errors import did_you_mean
from quicrig.planning.settings import SETTINGS
from quicrig.stacks.entries import (
    ABILITIES,
    CONTRACT,
    DATAPATHS,
    HTTP_VERSIONS,
    LABEL_PREFIX,
    ROLES_BY_WORD,
    Entry,
)
from quicrig.stacks.libraries import libraries_in
from quicrig.tasks.conformance.points import Point, Status

_VALUES = {
    "contract": (CONTRACT,),
    "datapaths": DATAPATHS,
    "settings": tuple(name for name, setting in SETTINGS.items() if setting.roles),
    "http": HTTP_VERSIONS,
    "abilities": ABILITIES,
    "role": tuple(ROLES_BY_WORD),
    "transport": ("quic", "tcp"),
    "discards": ("true", "false"),
    "pgo": ("on", "off"),
    "logs": ("required", "optional"),
}
_NAMES = (*_VALUES, "version", "origin", "libraries")


def labels_point(entry: Entry) -> Point:
    if mistakes := list(_mistakes(entry)):
        return Point("labels", Status.MISSED, " ".join(mistakes))
    if not entry.is_tuned:
        return Point("labels", Status.OK, "a stock image, bound by upstream's contract alone")
    return Point("labels", Status.OK, f"a tuned image, on {', '.join(entry.declared('datapaths'))}")


def _mistakes(entry: Entry) -> Iterator[str]:
    for label in entry.labels:
        name = label.removeprefix(LABEL_PREFIX)
        if name != label and name not in _NAMES:
            yield f"{label} is unknown. {did_you_mean(name, _NAMES)}"
    for name, known in _VALUES.items():
        for value in (value for value in entry.declared(name) if value not in known):
            yield f"{LABEL_PREFIX}{name} holds {value!r}. {did_you_mean(value, known)}"
    if entry.is_tuned and not entry.declared("datapaths"):
        yield f"{LABEL_PREFIX}datapaths is missing."
    for name in ("datapaths", "settings"):
        if entry.label(name) and not entry.label("contract"):
            yield f"{LABEL_PREFIX}{name} has no effect unless the image is tuned."
    if entry.label("libraries") and not libraries_in(entry.label("libraries")):
        yield f"{LABEL_PREFIX}libraries is not a JSON array of objects with a name."
