"""The one reader of the files that people type. Every key is used, or refused with its line."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, ClassVar, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from quicrig.basics.errors import UsageError, did_you_mean
from quicrig.basics.inputs import Model
from quicrig.basics.yaml_values import Lines, Where, parse_yaml

_SHAPES = {
    "model_type": "keys with values",
    "dict_type": "keys with values",
    "tuple_type": "a list",
    "string_type": "one value",
}


class Mistake(ValueError):
    """A problem with one field, found by looking at more than that field."""

    def __init__(self, where: Sequence[str | int], problem: str) -> None:
        super().__init__(problem)
        self.where = tuple(where)


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    # A key that is left empty asks for its default, but for these, whose default is "anything".
    never_empty: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _empty_is_default(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        empty = {key for key in cls.model_fields if key in data and data[key] is None}
        for key in empty.intersection(cls.never_empty):
            raise Mistake([key], "it has no value. Give it one, or remove the key")
        return {key: value for key, value in data.items() if key not in empty}


def _first_format(value: object) -> object:
    if str(value).isdecimal() and int(str(value)) > 1:
        raise ValueError(f"this quicrig reads format 1, not {value}. Upgrade it")
    return value


FormatNumber = Annotated[int, Field(ge=1, le=1), BeforeValidator(_first_format)]


def folded(value: object) -> object:
    return value.strip().casefold() if isinstance(value, str) else value


def split_list(text: str) -> list[str]:
    """A comma too many adds no item."""
    return [item for part in text.split(",") if (item := part.strip())]


def as_items(value: object) -> object:
    """A list may be written without its brackets."""
    return split_list(value) if isinstance(value, str) else value


def as_words(value: object) -> object:
    items = as_items(value)
    return [folded(item) for item in items] if isinstance(items, list) else items


def load_yaml(file: Path, model: type[Model]) -> Model:
    data, lines = parse_yaml(file)
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt key also makes the right one missing; the misspelling is the cause.
        first = min(error.errors(), key=lambda e: (e["type"] == "missing", e["loc"] != ("format",)))
    where = tuple(step for step in first["loc"] if step != "[key]")
    if isinstance(cause := first.get("ctx", {}).get("error"), Mistake):
        where += cause.where
    raise UsageError(_located(file, lines, where, _problem(first, model, where)))


def _problem(error: ErrorDetails, model: type[BaseModel], where: Where) -> str:
    kind, given = error["type"], error["input"]
    if kind == "extra_forbidden":
        return f"unknown key. {did_you_mean(str(where[-1]), _keys_at(model, where[:-1]))}"
    if kind == "missing":
        return "this key is missing. Add " + ("`format: 1`" if where == ("format",) else "it")
    if given is None:
        return "it has no value. Give it one, or remove it"
    if kind not in _SHAPES:
        return error["msg"].removeprefix("Value error, ")
    lacks_space = isinstance(given, str) and ":" in given
    return f"expected {_SHAPES[kind]}" + ". Put a space after each key's colon" * lacks_space


def locate(file: Path, mistake: Mistake) -> str:
    """The message for a mistake that showed only after the file was loaded."""
    return _located(file, parse_yaml(file)[1], mistake.where, str(mistake))


def _located(file: Path, lines: Lines, where: Where, problem: str) -> str:
    line = next((lines[where[:n]] for n in range(len(where), 0, -1) if where[:n] in lines), 1)
    field = ".".join(map(str, where)) + ": " if where else ""
    return f"{file}:{line}: {field}{problem.rstrip('.')}."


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
