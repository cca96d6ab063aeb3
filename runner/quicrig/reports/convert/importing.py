"""Turns other runners' files into runs. It keeps what a file says, and adds nothing to it."""

import hashlib
import json
from pathlib import Path

from quicrig.basics.errors import UsageError
from quicrig.basics.inputs import parse_json, read_text, validated
from quicrig.reports.convert.result_files import read_results
from quicrig.reports.convert.sample_files import read_samples
from quicrig.results.model import MAX_RESULT_BYTES, Run


def import_run(file: Path) -> Run:
    if file.suffix.casefold() in (".yaml", ".yml"):
        raise UsageError(f"{file} is YAML, and holds no results. `quicrig run` reads such files.")
    text = read_text(file, MAX_RESULT_BYTES)
    is_json = file.suffix.casefold() == ".json" or text.lstrip()[:1] in ("{", "[")
    try:
        if is_json:
            content = parse_json(file, text)
            fields = read_results(file, content)
        else:
            content, fields = read_samples(file, text)
        spelt = json.dumps(content, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise UsageError(f"{file} holds an escape that stands for half a character.") from None
    # Importing a file twice gives one run, which a site then holds once.
    identity = f"imported-{hashlib.sha256(spelt).hexdigest()[:12]}"
    return validated(file, {"id": identity, **fields}, Run)
