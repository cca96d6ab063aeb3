"""Reads files within their limits: as bytes, as text and as JSON."""

import json
import os
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from quicrig.basics.errors import UsageError

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
_CHECK_PATH = "Check the path."

Model = TypeVar("Model", bound=BaseModel)


def typed_path(text: str) -> Path:
    """A shell leaves the `~` of `--option=~/x` alone, and no shell reads a YAML file."""
    return Path(os.path.expanduser(text))  # noqa: PTH111  (Path's raises for an unknown user)


def read_bytes(file: Path, max_bytes: int = MAX_BYTES, if_missing: str = _CHECK_PATH) -> bytes:
    try:
        with file.open("rb") as opened:
            # A pipe has no size, so it shows only in the reading that it is too long.
            is_too_large = file.stat().st_size > max_bytes
            data = b"" if is_too_large else opened.read(max_bytes + 1)
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}. {if_missing}") from None
    if is_too_large or len(data) > max_bytes:
        raise UsageError(f"{file} is larger than the limit of {max_bytes >> 20} MiB.")
    return data


def as_text(content: bytes, errors: str = "strict") -> str:
    return content.decode(json.detect_encoding(content), errors)


def read_text(file: Path, max_bytes: int = MAX_BYTES, if_missing: str = _CHECK_PATH) -> str:
    try:
        return as_text(read_bytes(file, max_bytes, if_missing))
    except UnicodeDecodeError as error:
        raise UsageError(
            f"{file} cannot be read as text: {error.reason}. Save it as UTF-8."
        ) from None


def load_json(file: Path, max_bytes: int = MAX_BYTES, if_missing: str = _CHECK_PATH) -> object:
    return parse_json(file, read_text(file, max_bytes, if_missing))


def parse_json(file: Path, text: str) -> object:
    def refuse_duplicates(pairs: list[tuple[str, object]]) -> dict[str, object]:
        found: dict[str, object] = {}
        for key, value in pairs:
            if key in found:
                raise UsageError(f"{file}: the key {key!r} appears twice. Keep one of them.")
            found[key] = value
        return found

    try:
        data = json.loads(text, object_pairs_hook=refuse_duplicates)
    except json.JSONDecodeError as error:
        raise UsageError(
            f"{file}:{error.lineno}: not valid JSON: {error.msg.removesuffix(' at')} at column "
            f"{error.colno}. The file must be whole, and hold one object with no comments and no "
            "comma before a closing bracket."
        ) from None
    except ValueError:
        raise UsageError(f"{file} holds a number with too many digits.") from None
    except RecursionError:
        raise too_deep(file) from None
    level = [data] if isinstance(data, dict | list) else []
    for _ in range(MAX_DEPTH):
        values = (v for outer in level for v in (outer.values() if type(outer) is dict else outer))
        level = [value for value in values if type(value) in (dict, list)]
    if level:
        raise too_deep(file)
    return data


def too_deep(file: Path) -> UsageError:
    return UsageError(f"{file} is nested too deeply: the limit is {MAX_DEPTH} levels.")


def validated(file: Path, data: object, model: type[Model]) -> Model:
    """For a file that a program wrote, where a field's path says more than its line."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        raise UsageError(f"{file}: {'.'.join(map(str, first['loc']))}: {problem}.") from None
