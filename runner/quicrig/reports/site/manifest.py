"""The list of a site's runs. Its file also marks a folder as ours to overwrite."""

import json
from pathlib import Path

from pydantic import Field, ValidationError

from quicrig.basics.errors import UsageError
from quicrig.results.model import HostInfo, Record

SITE_FORMAT = 2
MANIFEST_FILE = "quicrig-site.json"


class RunEntry(Record):
    """What the page knows of a run before it loads the run's script."""

    # Names the run's folder in the site.
    key: str = Field(pattern=r"^[0-9a-f]{12}$")
    # Changes with the script, so that a browser does not keep a replaced run in its cache.
    revision: str
    name: str
    start_time: float | None
    profile: str
    experiment: str
    host: HostInfo
    stack_count: int
    outcomes: dict[str, int]
    has_logs: bool = True
    # False in a copy that an earlier version made, with private details and endpoints' file names.
    is_redacted: bool = False


class Manifest(Record):
    format: int = SITE_FORMAT
    # The oldest first.
    runs: tuple[RunEntry, ...] = ()
    # Changes with any run, and with it the history and the badges.
    revision: str = ""
    # Both are about the last report: the keys that the first view shows, and what was left out.
    latest: tuple[str, ...] = ()
    unreadable: tuple[str, ...] = ()
    # Each stack's name with its file in badges/.
    badges: tuple[tuple[str, str], ...] = ()


def require_site(site: Path) -> None:
    if not (site / MANIFEST_FILE).is_file():
        raise UsageError(
            f"{site} is not a quicrig site. `quicrig report RUN... -o SITE` writes one."
        )


def load_manifest(site: Path) -> Manifest:
    """The manifest of an existing site, or an empty one for an empty folder."""
    file = site / MANIFEST_FILE
    if not file.exists():
        if any(site.iterdir()):
            raise UsageError(
                f"{site} is not empty and is not a quicrig site. Name a new or empty folder."
            )
        return Manifest()
    damaged = UsageError(f"{file} is damaged. Report the runs into a new folder.")
    try:
        data = json.loads(file.read_bytes())
    except (ValueError, RecursionError):
        raise damaged from None
    version = data.get("format") if isinstance(data, dict) else None
    if not isinstance(version, int):
        raise damaged
    if version != SITE_FORMAT:
        advice = "Upgrade it, or name" if version > SITE_FORMAT else "Report the runs into"
        raise UsageError(
            f"{site} has site format {version}; this quicrig writes {SITE_FORMAT}. "
            f"{advice} a new folder."
        )
    try:
        return Manifest.model_validate(data)
    except ValidationError:
        raise damaged from None
