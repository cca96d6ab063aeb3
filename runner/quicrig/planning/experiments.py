"""Experiments: selections that are kept in YAML files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from quicrig.basics import resources
from quicrig.basics.errors import UsageError, unknown
from quicrig.basics.inputs import FormatNumber, Mistake, Strict, as_words, folded, load_yaml
from quicrig.planning.profiles import built_in_profiles
from quicrig.planning.settings import combinations
from quicrig.results.model import Collector, Selection


def _as_items(value: object) -> object:
    """As `as_words`, but the letter case of an imported stack's name counts."""
    return [item.strip() for item in value.split(",")] if isinstance(value, str) else value


Items = Annotated[tuple[str, ...], BeforeValidator(_as_items), Field(min_length=1)]


class Choices(Strict):
    """What a command line would select. A part takes what it leaves out from its experiment."""

    # Short for the same servers and clients.
    stacks: Items | None = None
    servers: Items | None = None
    clients: Items | None = None
    pairs: Annotated[Literal["all", "same"], BeforeValidator(folded)] | None = None
    tests: Items | None = None
    profile: str | None = None
    settings: dict[str, str] = Field(default_factory=dict)
    sweeps: dict[str, Items] = Field(default_factory=dict)
    collect: Annotated[tuple[Collector, ...], BeforeValidator(as_words)] | None = None

    @model_validator(mode="after")
    def _settings_are_valid(self) -> Self:
        for key, value in self.settings.items():
            _require_valid("settings", key, (value,))
        for key, values in self.sweeps.items():
            _require_valid("sweeps", key, values)
            if key.casefold() in map(str.casefold, self.settings):
                raise Mistake(["sweeps", key], "this is also under `settings`. Keep one of them")
        return self


class Part(Choices):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,49}$")]


class Experiment(Choices):
    format: FormatNumber
    title: str = ""
    # Each is a run of its own, since a run has one profile.
    parts: tuple[Part, ...] = ()
    # The settings that `--quick` puts in place of the others.
    quick: dict[str, str] | None = None

    @model_validator(mode="after")
    def _parts_and_quick_are_valid(self) -> Self:
        for key, value in (self.quick or {}).items():
            _require_valid("quick", key, (value,))
        names = [part.name.casefold() for part in self.parts]
        for index, name in enumerate(names):
            if name in names[:index]:
                raise Mistake(["parts", index, "name"], "another part has this name. Rename one")
        return self


def _require_valid(section: str, key: str, values: tuple[str, ...]) -> None:
    try:
        for value in values:
            combinations([f"{key}={value}"], [])
    except UsageError as error:
        raise Mistake([section, key], str(error).removeprefix("--set ")) from None


def built_in_experiments() -> dict[str, Path]:
    return {file.stem: file for file in sorted(resources.EXPERIMENTS.glob("*.yaml"))}


def experiment_file(name_or_file: str) -> Path:
    built_in, file = built_in_experiments(), Path(name_or_file)
    if name_or_file.casefold() in built_in and not file.is_file():
        return built_in[name_or_file.casefold()]
    if file.is_file() or file.suffix or len(file.parts) > 1:
        return file
    raise unknown("experiment", name_or_file, built_in)


def load_selections(file: Path, given: Selection, is_quick: bool) -> dict[str, Selection]:
    """By the name of their part, which is empty if there are none. What is `given` wins."""
    experiment = load_yaml(file, Experiment)
    if is_quick and experiment.quick is None:
        raise UsageError(f"{file} has no `quick` settings. Add some, or leave out --quick.")
    parts: Mapping[str, Choices] = {part.name: part for part in experiment.parts}
    title = experiment.title or file.stem
    selections = {}
    for name, part in (parts or {"": Choices()}).items():
        layers = [experiment, part]
        if is_quick:
            layers = [*map(_without_precision, layers), Choices(settings=experiment.quick or {})]
        named = {"experiment": title + (f": {name}" if name else "")}
        selections[name] = _selection(layers, file, given).model_copy(update=named)
    return selections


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
        }
        chosen |= {key: value for key, value in own.items() if value is not None}
        items |= {k.casefold(): ("settings", f"{k}={v}") for k, v in layer.settings.items()}
        items |= {k.casefold(): ("sweeps", f"{k}={','.join(v)}") for k, v in layer.sweeps.items()}
    for item in (*given.settings, *given.sweeps):
        items.pop(item.partition("=")[0].strip().casefold(), None)
    chosen |= {key: getattr(given, key) for key in given.model_fields_set}
    for kind in ("settings", "sweeps"):
        chosen[kind] = (*(text for of, text in items.values() if of == kind), *getattr(given, kind))
    return Selection.model_validate(chosen)


def _profile_beside(file: Path, profile: str) -> str:
    if profile.casefold() in built_in_profiles():
        return profile.casefold()
    beside = file.parent / profile
    return str(beside.absolute()) if beside.suffix or beside.exists() else profile
