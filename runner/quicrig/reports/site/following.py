"""Reports runs again whenever they have grown."""

import itertools
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from quicrig.basics.errors import UsageError
from quicrig.reports.site.writer import write_site
from quicrig.results.model import RUN_FILE, parts_of

_POLL_S = 0.5
# The run may be measuring on this machine, so reporting takes a tenth of the time at most.
_REST_PER_WORK = 9


def follow(runs: Sequence[Path], site: Path, say: Callable[[str], None]) -> NoReturn:
    """A run need not exist yet: it appears only once its images are built."""
    reported: dict[Path, tuple[int, int]] = {}
    for run in itertools.chain(*map(parts_of, runs)):
        if _version_of(run) is None:
            say(f"Waiting for {run / RUN_FILE}")
    while True:
        versions = {
            run: version
            for run in itertools.chain(*map(parts_of, runs))
            if (version := _version_of(run))
        }
        began = time.thread_time()
        if versions and versions != reported:
            reported = versions
            try:
                problems = write_site(list(versions), site).unreadable
            except UsageError as error:
                problems = [str(error)]
            for problem in problems:
                say(f"left out: {problem}")
        time.sleep(max(_POLL_S, _REST_PER_WORK * (time.thread_time() - began)))


def _version_of(run: Path) -> tuple[int, int] | None:
    try:
        status = (run / RUN_FILE if run.is_dir() else run).stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
