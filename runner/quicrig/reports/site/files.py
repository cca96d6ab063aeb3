"""The names and the form of a site's data files."""

import hashlib
import json
from pathlib import Path
from typing import Any


def short_hash(value: object) -> str:
    """A file name that stands for any text."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]


def compact_json(data: object) -> str:
    return json.dumps(data, separators=(",", ":"))


def data_script(data: object) -> str:
    """Pages on file:// cannot fetch, so data comes as a call.

    JSON.parse keeps a key `__proto__` as data, where an object literal would not.
    """
    return f"receiveData(JSON.parse({json.dumps(compact_json(data))}));\n"


def script_data(script: Path) -> Any:
    literal = script.read_text(encoding="ascii").strip().removesuffix("));")
    return json.loads(json.loads(literal.removeprefix("receiveData(JSON.parse(")))
