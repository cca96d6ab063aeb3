"""The files beside `run.json` that other programs read."""

import json
from pathlib import Path

from quicrig.results.junit import junit_xml
from quicrig.results.model import Run
from quicrig.results.recorder import write_whole
from quicrig.results.redaction import redacted, run_names
from quicrig.results.summary import upstream_result

UPSTREAM_FILE = "result.json"
JUNIT_FILE = "junit.xml"


def write_exports(run: Run, directory: Path, json_file: Path | None = None) -> None:
    """`json_file` is a further place for upstream's result file."""
    [log_dir] = run_names([directory])
    text = json.dumps(upstream_result(redacted(run), log_dir)) + "\n"
    write_whole(directory / UPSTREAM_FILE, text)
    write_whole(directory / JUNIT_FILE, junit_xml(run))
    if json_file:
        json_file.write_text(text, encoding="utf-8")
