"""Whether the client downloaded what it was asked to."""

from collections.abc import Sequence

from quicrig.evidence import Content, Evidence
from quicrig.testcase import Failed, Inconclusive

_NAMES_SHOWN = 3
_NAME_CHARACTERS_SHOWN = 40


def require_files(evidence: Evidence) -> None:
    """The downloads are exactly the requested files, byte for byte."""
    if (sink := evidence.settings.get("sink", "file")) != "file":
        raise Inconclusive(f"the check needs the downloads, which sink={sink} does not keep")
    files, downloads = evidence.files, evidence.downloads
    absent = [name for name in files if name not in downloads]
    extra = sorted(name for name in downloads if name not in files)
    if absent:
        instead = f"; it stored {list_names(extra)} instead" if extra else ""
        raise Failed(
            f"client did not download {len(absent):,} of {len(files):,} requested "
            f"{'file' if len(files) == 1 else 'files'}: {list_names(absent)}{instead}"
        )
    wrong = [name for name in files if downloads[name] != files[name]]
    if wrong:
        name = wrong[0]
        others = f"; {len(wrong):,} of {len(files):,} downloads are wrong" if wrong[1:] else ""
        raise Failed(f"download {_show(name)} {_difference(files[name], downloads[name])}{others}")
    if extra:
        raise Failed(f"client stored {list_names(extra)} in /downloads, which was not requested")


def _difference(served: Content, stored: Content | None) -> str:
    if stored is None:
        return "is a link, pipe or device, not a regular file"
    if stored.size != served.size:
        return f"has {stored.size:,} bytes instead of {served.size:,}"
    return f"has the right size ({served.size:,} bytes) but differs from the file served"


def _show(name: str) -> str:
    is_long = len(name) > _NAME_CHARACTERS_SHOWN
    return repr(name[:_NAME_CHARACTERS_SHOWN] + "..." if is_long else name)


def list_names(names: Sequence[str]) -> str:
    shown = ", ".join(map(_show, names[:_NAMES_SHOWN]))
    rest = len(names) - _NAMES_SHOWN
    return f"{shown} and {rest:,} more" if rest > 0 else shown
