"""Experiments: selections that are kept in YAML files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from quicrig.basics import resources
from quicrig.basics.errors import UsageError, unknown
from quicrig.basics.inputs import typed_path
from quicrig.basics.typed_files import (
    FormatNumber,
    Mistake,
    Strict,
    as_items,
    as_words,
    folded,
    load_yaml,
)
from quicrig.planning.narrowing import NARROWING, narrowed
from quicrig.planning.profiles import built_in_profiles
from quicrig.planning.settings import read_section
from quicrig.planning.tum_config import advice_for
from quicrig.results.model import Collector, Selection
from quicrig.stacks.stack_files import spelt_as_in

MAX_PARTS = 100

# Not folded, since the letter case of an imported stack's name counts.
Items = Annotated[tuple[str, ...], BeforeValidator(as_items), Field(min_length=1)]


class Choices(Strict):
    """What a command line would select. A part takes what it leaves out from its experiment."""

    # Short for the same servers and clients.
    stacks: Items | None = None
    servers: Items | None = None
    clients: Items | None = None
    pairs: Annotated[Literal["all", "same"], BeforeValidator(folded)] | None = None
    tests: Items | None = None
    profile: str | None = None
    implementations: str | None = None
    settings: dict[str, str] = Field(default_factory=dict)
    sweeps: dict[str, Items] = Field(default_factory=dict)
    collect: Annotated[tuple[Collector, ...], BeforeValidator(as_words)] | None = None

    @model_validator(mode="after")
    def _settings_are_valid(self) -> Self:
        fixed = read_section({key: [text] for key, text in self.settings.items()}, "settings")
        read_section(self.sweeps, "sweeps")
        for key in self.sweeps:
            if key.casefold() in fixed:
                raise Mistake(["sweeps", key], "this is also under `settings`. Keep one of them")
        return self


class Part(Choices):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,49}$")]


class Experiment(Choices):
    format: FormatNumber
    title: str = ""
    # Each is a run of its own, since a run has one profile.
    parts: tuple[Part, ...] = Field((), max_length=MAX_PARTS)
    # The settings that `--quick` puts in place of the others.
    quick: dict[str, str] | None = None

    @model_validator(mode="before")
    @classmethod
    def _is_ours(cls, data: object) -> object:
        if isinstance(data, dict) and (advice := advice_for(data)):
            raise ValueError(advice)
        return data

    @model_validator(mode="after")
    def _parts_and_quick_are_valid(self) -> Self:
        read_section({key: [text] for key, text in (self.quick or {}).items()}, "quick")
        names = [part.name.casefold() for part in self.parts]
        for index, name in enumerate(names):
            if name in names[:index]:
                raise Mistake(["parts", index, "name"], "another part has this name. Rename one")
        return self


def built_in_experiments() -> dict[str, Path]:
    return {file.stem: file for file in sorted(resources.EXPERIMENTS.glob("*.yaml"))}


def experiment_file(name_or_file: str) -> Path:
    built_in, file = built_in_experiments(), typed_path(name_or_file)
    if name_or_file.casefold() in built_in and not file.is_file():
        return built_in[name_or_file.casefold()]
    if file.is_file() or file.suffix or len(file.parts) > 1:
        return file
    raise UsageError(
        f"{unknown('experiment', name_or_file, built_in)} If it is part of an option's list, "
        "join that list with commas and no spaces, as in `-s quiche,picoquic`."
    )


def load_selections(
    file: Path, given: Selection, is_quick: bool, wanted: Sequence[str] = ()
) -> dict[str, Selection]:
    """By the name of their part, which is empty if there are none. What is `given` wins.

    With `wanted`, only those parts.
    """
    experiment = load_yaml(file, Experiment)
    if is_quick and experiment.quick is None:
        raise UsageError(f"{file} has no `quick` settings. Add some, or leave out --quick.")
    parts: Mapping[str, Choices] = {part.name: part for part in experiment.parts}
    for word in wanted:
        if spelt_as_in(parts, word) not in parts:
            raise unknown("part", word, parts) if parts else UsageError(f"{file} has no parts.")
    parts = {
        n: part
        for n, part in parts.items()
        if not wanted or n in {spelt_as_in(parts, w) for w in wanted}
    }
    title = experiment.title or file.stem
    selections = {}
    for name, part in (parts or {"": Choices()}).items():
        layers = [experiment, part]
        if is_quick:
            layers = [*map(_without_precision, layers), Choices(settings=experiment.quick or {})]
        named = {"experiment": title + (f": {name}" if name else "")}
        selections[name] = _selection(layers, file, given).model_copy(update=named)
    return narrowed(selections, given)


def _without_precision(layer: Choices) -> Choices:
    """Short transfers are noisy, so it would have a quick run repeat them up to the limit."""
    kept = {
        kind: {key: value for key, value in values.items() if key.casefold() != "precision"}
        for kind, values in (("settings", layer.settings), ("sweeps", layer.sweeps))
    }
    return layer.model_copy(update=kept)


def _selection(layers: list[Choices], file: Path, given: Selection) -> Selection:
    """A later layer wins over an earlier one."""
    chosen: dict[str, object] = {"tests": ("bulkgoodput",)}
    items: dict[str, tuple[str, str]] = {}
    for layer in layers:
        own = {
            "servers": layer.servers or layer.stacks,
            "clients": layer.clients or layer.stacks,
            "tests": layer.tests,
            "collect": layer.collect,
            "same_stack": layer.pairs and layer.pairs == "same",
            "profile": layer.profile and _profile_beside(file, layer.profile),
            "implementations": layer.implementations
            and str((file.parent / typed_path(layer.implementations)).absolute()),
        }
        chosen |= {key: value for key, value in own.items() if value is not None}
        items |= {k.casefold(): ("settings", f"{k}={v}") for k, v in layer.settings.items()}
        items |= {k.casefold(): ("sweeps", f"{k}={','.join(v)}") for k, v in layer.sweeps.items()}
    for item in (*given.settings, *given.sweeps):
        items.pop(item.partition("=")[0].strip().casefold(), None)
    chosen |= {key: getattr(given, key) for key in given.model_fields_set - NARROWING}
    for kind in ("settings", "sweeps"):
        chosen[kind] = (*(text for of, text in items.values() if of == kind), *getattr(given, kind))
    return Selection.model_validate(chosen)


def _profile_beside(file: Path, profile: str) -> str:
    if profile.casefold() in built_in_profiles():
        return profile.casefold()
    beside = file.parent / typed_path(profile)
    return str(beside.absolute()) if beside.suffix or beside.exists() else profile
