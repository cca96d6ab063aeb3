"""The list of a site's runs. Its file also marks a folder as ours to overwrite."""

from pathlib import Path

from pydantic import Field

from quicrig.basics.errors import UsageError
from quicrig.basics.inputs import load_json, validated
from quicrig.basics.outputs import contents
from quicrig.results.model import MAX_RESULT_BYTES, HostInfo, Record

SITE_FORMAT = 3
# The first release's.
CONVERTED_FORMAT = 2
MANIFEST_FILE = "quicrig-site.json"


class RunEntry(Record):
    """What the page knows of a run before it loads the run's script."""

    # Names the run's folder in the site.
    key: str = Field(pattern=r"^[0-9a-f]{12}$")
    # Changes with the run's files, so that a browser does not keep a replaced run in its cache.
    revision: str
    name: str
    start_time: float | None
    profile: str
    experiment: str
    host: HostInfo
    stack_count: int
    outcomes: dict[str, int]
    has_logs: bool = True
    conditions: dict[str, str] = Field(default_factory=dict)
    # The source of each stack that was imported.
    imported: dict[str, str] = Field(default_factory=dict)
    # These two depend on the site's other runs. They say how its conditions differ from those of
    # others with its profile's name, and what a stack is called whose name another source uses.
    variant: str = ""
    labels: dict[str, str] = Field(default_factory=dict)


class _Versioned(Record):
    format: int = Field(ge=CONVERTED_FORMAT)


class Manifest(Record):
    format: int = SITE_FORMAT
    # The oldest first.
    runs: tuple[RunEntry, ...] = ()
    # Changes with any run, and with it the history and the badges.
    revision: str = ""
    # The keys of the runs that the first view shows.
    latest: tuple[str, ...] = ()
    # Those of them of which it loads only the cells that still stand.
    partial: tuple[str, ...] = ()
    # What the last report left out.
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
        if contents(site):
            raise UsageError(
                f"{site} is not empty and is not a quicrig site. Name a new or empty folder."
            )
        return Manifest()
    data = load_json(file, MAX_RESULT_BYTES)
    version = validated(file, data, _Versioned).format
    if version > SITE_FORMAT:
        raise UsageError(
            f"{site} has site format {version}; this quicrig writes {SITE_FORMAT}. "
            "Upgrade it, or name a new folder."
        )
    return validated(file, data, Manifest)
