"""Reads the files that people write, and says where a mistake is."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from yaml.reader import ReaderError

from quicrig.basics.errors import UsageError, did_you_mean

MAX_BYTES = 1 << 20
MAX_NODES = 10_000
MAX_DEPTH = 32
_CHECK_PATH = "Check the path."

# The keys that lead to a value, and the line of each value.
Where = tuple[str | int, ...]
Lines = dict[Where, int]


class Mistake(ValueError):
    """A problem with one field, found by looking at more than that field."""

    def __init__(self, where: Sequence[str | int], problem: str) -> None:
        super().__init__(problem)
        self.where = tuple(where)


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


def _first_format(value: object) -> object:
    if str(value).isdecimal() and int(str(value)) > 1:
        raise ValueError(f"this quicrig reads format 1, not {value}. Upgrade it")
    return value


Model = TypeVar("Model", bound=BaseModel)
FormatNumber = Annotated[int, Field(ge=1, le=1), BeforeValidator(_first_format)]


def folded(value: object) -> object:
    return value.strip().casefold() if isinstance(value, str) else value


def as_words(value: object) -> object:
    """A list may be written without its brackets."""
    words = value.split(",") if isinstance(value, str) else value
    return [folded(word) for word in words] if isinstance(words, list) else words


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


def load_json(file: Path, max_bytes: int = MAX_BYTES, if_missing: str = _CHECK_PATH) -> object:
    def refuse_duplicates(pairs: list[tuple[str, object]]) -> dict[str, object]:
        found: dict[str, object] = {}
        for key, value in pairs:
            if key in found:
                raise UsageError(f"{file}: the key {key!r} appears twice. Keep one of them.")
            found[key] = value
        return found

    content = read_bytes(file, max_bytes, if_missing)
    try:
        data = json.loads(content, object_pairs_hook=refuse_duplicates)
    except json.JSONDecodeError as error:
        raise UsageError(
            f"{file}:{error.lineno}: not valid JSON: {error.msg.removesuffix(' at')} at column "
            f"{error.colno}. The file must be whole, and hold one object with no comments and no "
            "comma before a closing bracket."
        ) from None
    except UnicodeDecodeError as error:
        raise _not_unicode(file, error.reason) from None
    except ValueError:
        raise UsageError(f"{file} holds a number with too many digits.") from None
    except RecursionError:
        raise _too_deep(file) from None
    level = [data] if isinstance(data, dict | list) else []
    for _ in range(MAX_DEPTH):
        values = (v for outer in level for v in (outer.values() if type(outer) is dict else outer))
        level = [value for value in values if type(value) in (dict, list)]
    if level:
        raise _too_deep(file)
    return data


def _not_unicode(file: Path, reason: str) -> UsageError:
    return UsageError(f"{file} cannot be read as text: {reason}. Save it as UTF-8.")


def _too_deep(file: Path) -> UsageError:
    return UsageError(f"{file} is nested too deeply: the limit is {MAX_DEPTH} levels.")


def validated(file: Path, data: object, model: type[Model]) -> Model:
    """For a file that a program wrote, where a field's path says more than its line."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        raise UsageError(f"{file}: {'.'.join(map(str, first['loc']))}: {problem}.") from None


def load_yaml(file: Path, model: type[Model]) -> Model:
    """Scalars stay text until the model reads them, so `off` and `02:00:...` mean what they say."""
    data, lines = _parse_yaml(file)
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt key also makes the right one missing; the misspelling is the cause.
        first = min(error.errors(), key=lambda e: (e["loc"] != ("format",), e["type"] == "missing"))
    where = tuple(step for step in first["loc"] if step != "[key]")
    problem = first["msg"].removeprefix("Value error, ")
    if isinstance(cause := first.get("ctx", {}).get("error"), Mistake):
        where += cause.where
    elif first["type"] == "extra_forbidden":
        problem = f"unknown key. {did_you_mean(str(where[-1]), _keys_at(model, where[:-1]))}"
    elif first["type"] == "model_type":
        problem = "expected keys with values"
    raise UsageError(_located(file, lines, where, problem))


def locate(file: Path, mistake: Mistake) -> str:
    """The message for a mistake that showed only after the file was loaded."""
    return _located(file, _parse_yaml(file)[1], mistake.where, str(mistake))


def _located(file: Path, lines: Lines, where: Where, problem: str) -> str:
    line = next((lines[where[:n]] for n in range(len(where), 0, -1) if where[:n] in lines), 1)
    field = ".".join(map(str, where)) + ": " if where else ""
    return f"{file}:{line}: {field}{problem.rstrip('.')}."


def _parse_yaml(file: Path) -> tuple[object, Lines]:
    lines: Lines = {}
    try:
        root = yaml.compose(read_bytes(file), Loader=yaml.SafeLoader)
        return _plain(file, root, (), lines) if root else {}, lines
    except ReaderError as error:
        raise _not_unicode(file, error.reason) from None
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        place = f"{file}:{mark.line + 1}" if mark else file
        raise UsageError(f"{place}: not valid YAML: {problem}.") from None
    except RecursionError:
        raise _too_deep(file) from None


def _plain(file: Path, node: yaml.Node, at: Where, lines: Lines) -> Any:
    lines.setdefault(at, node.start_mark.line + 1)
    if len(at) > MAX_DEPTH:
        raise _too_deep(file)
    if len(lines) > MAX_NODES:
        raise UsageError(f"{file} holds more than {MAX_NODES} values.")
    if isinstance(node, yaml.SequenceNode):
        return [_plain(file, item, (*at, index), lines) for index, item in enumerate(node.value)]
    if not isinstance(node, yaml.MappingNode):
        return node.value
    found = {}
    for key, value in node.value:
        name, line = str(key.value), key.start_mark.line + 1
        if (*at, name) in lines:
            raise UsageError(f"{file}:{line}: the key {name!r} appears twice. Keep one of them.")
        lines[(*at, name)] = line
        if value.tag != "tag:yaml.org,2002:null":
            found[name] = _plain(file, value, (*at, name), lines)
    return found


def _keys_at(model: type[BaseModel], where: Sequence[str | int]) -> list[str]:
    # A number is a place in a list, whose model the list's own key has already given.
    for step in filter(lambda step: isinstance(step, str), where):
        annotation = model.model_fields[str(step)].annotation
        # An optional section is a union of its model and None.
        inner = next(iter(get_args(annotation)), annotation)
        if not (isinstance(inner, type) and issubclass(inner, BaseModel)):
            return []
        model = inner
    return list(model.model_fields)
