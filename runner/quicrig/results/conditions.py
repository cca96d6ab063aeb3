"""When two results were got under the same conditions, and what differs if not. No I/O.

`compare`, `merge`, `--resume`, the CSV and the site all ask here.
"""

import json
from collections.abc import Mapping

from quicrig.results.model import ROLES, CellResult, HostInfo, Run, StackInfo
from quicrig.results.redaction import PRIVATE_FIELDS

Facts = dict[str, str]

OWN_RUNNER = "quicrig"
# These keys of a profile change nothing about a transfer.
_IDLE_KEYS = (
    *("format", "description", "allow_shared_port", "allow_port_in_use"),
    *("allow_no_iommu", "allow_lasting_changes"),
)
# With `auto`, an endpoint takes what it can get of these.
_LEFT_TO_THE_HOST = ("gso", "gro", "batch", "zerocopy", "hugepages", "rcvbuf", "sndbuf")
_BUILDS = {False: "a plain build", True: "a profile-guided build"}
_SHORT_ID = len("sha256:") + 12


def flattened(values: Mapping[str, object], prefix: str = "") -> dict[str, object]:
    """Nested keys are joined with dots."""
    flat: dict[str, object] = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= flattened(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def _facts(values: Mapping[str, object]) -> Facts:
    return {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in flattened(values).items()
        if value not in (None, "")
    }


def setup_of(run: Run) -> Facts:
    """What was asked of the hosts and the link. A key that is absent had its default."""
    values = _facts(run.profile_values).items()
    return {key: value for key, value in values if key.rpartition(".")[2] not in _IDLE_KEYS}


def conditions_of(run: Run) -> Facts:
    """Runs that differ in these are no repeats of each other."""
    return {"runner": run.imported_from or OWN_RUNNER, "profile": run.profile, **setup_of(run)}


def changed_conditions(before: Run, after: Run) -> list[str]:
    old, new = conditions_of(before), conditions_of(after)
    defaults = dict.fromkeys((*old, *new), "the default")
    return differences(*(defaults | {k: v or "none" for k, v in own.items()} for own in (old, new)))


def machine_of(host: HostInfo, cell: CellResult | None = None) -> Facts:
    cards = cell.hardware.model_dump(exclude={"profile"}) if cell and cell.hardware else {}
    return _facts({**((cell and cell.host) or host).model_dump(), **cards})


def method_of(cell: CellResult) -> Facts:
    if not cell.samples:
        return {}
    first = cell.samples[0]
    reports = {role: report for role in ROLES if (report := getattr(first, role))}
    offered = {
        str(role): {key: report.effective.get(key) for key in _LEFT_TO_THE_HOST}
        for role, report in reports.items()
    }
    return _facts({"link": cell.link, "clock": first.clock, "bytes": first.bytes, **offered})


def footing_of(run: Run, cell: CellResult) -> Facts:
    """All that a figure depends on, but for the images. A simulated link depends on no machine."""
    if is_simulated(cell):
        return {"runner": run.imported_from or OWN_RUNNER, **method_of(cell)}
    machine = {key: value for key, value in machine_of(run.host, cell).items() if key != "engine"}
    return conditions_of(run) | machine | method_of(cell)


def changed_footing(base: Run, before: CellResult, new: Run, after: CellResult) -> list[str]:
    defaults = [] if is_simulated(after) else changed_conditions(base, new)
    changes = differences(footing_of(base, before), footing_of(new, after))
    return [*dict.fromkeys((*defaults, *changes))]


def is_simulated(cell: CellResult) -> bool:
    return any(sample.clock == "capture" for sample in cell.samples)


def changed_image(before: StackInfo, after: StackInfo) -> list[str]:
    """Two engines may give one image different ids, but never different digests."""
    has_same_id = before.image_id and before.image_id == after.image_id
    if has_same_id or set(before.image_digests) & set(after.image_digests):
        return []
    facts = (
        (before.image_id[:_SHORT_ID], after.image_id[:_SHORT_ID]),
        (before.image, after.image),
        (before.version, after.version),
        (_build_of(before), _build_of(after)),
    )
    return [f"{old} to {now}" for old, now in facts if old and now and old != now]


def _build_of(stack: StackInfo) -> str:
    """Only the image itself tells, so it is unknown until that has been looked at."""
    return _BUILDS[stack.is_profile_guided] if stack.image_id else ""


def differences(before: Facts, after: Facts) -> list[str]:
    """What one side did not record is no difference."""
    return [
        f"another {key}"
        if key.rpartition(".")[2] in PRIVATE_FIELDS
        else f"{key} from {old} to {after[key]}"
        for key, old in before.items()
        if after.get(key, old) != old
    ]
