"""The files beside `run.json` that other programs read."""

import json
from pathlib import Path

from quicrig.basics.outputs import write_whole
from quicrig.results.destinations import write_to
from quicrig.results.junit import junit_xml
from quicrig.results.model import Run
from quicrig.results.redaction import redacted, run_names
from quicrig.results.summary import upstream_result

UPSTREAM_FILE = "result.json"
JUNIT_FILE = "junit.xml"


def write_exports(run: Run, directory: Path, known_as: Path) -> None:
    """`known_as` is where the directory is going to be."""
    [log_dir] = run_names([known_as])
    text = json.dumps(upstream_result(redacted(run), log_dir)) + "\n"
    write_whole(directory / UPSTREAM_FILE, text)
    write_whole(directory / JUNIT_FILE, junit_xml(run))
    if run.options and run.options.json_file:
        write_to(Path(run.options.json_file), text)
