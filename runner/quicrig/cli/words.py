"""What holds for the words of every command, whatever its options are."""

import itertools
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from typer.core import TyperCommand

from quicrig.basics.errors import UsageError
from quicrig.basics.inputs import typed_path
from quicrig.basics.units import split_unit


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _require_unbroken_lists([*itertools.takewhile("--".__ne__, args)])
        typed, _, order = self.make_parser(ctx).parse_args(args=[*args])
        rest = super().parse_args(ctx, args)
        for parameter, count in Counter(order).items():
            name, value = parameter.opts[0], ctx.params.get(parameter.name)
            if count > 1 and not (parameter.multiple or getattr(parameter, "is_flag", False)):
                print(f"note: {name} is given more than once; the last counts", file=sys.stderr)
            texts = typed.get(parameter.name)
            if isinstance(value, Path) and isinstance(texts, str):
                if texts == "-" and parameter.metavar in ("DIR", "SITE"):
                    raise UsageError(f"{name} takes a directory, which cannot be `-`. Name one.")
                ctx.params[parameter.name] = _path(name, texts)
            elif texts and isinstance(value, list | tuple) and isinstance(value[0], Path):
                ctx.params[parameter.name] = [_path(name, text) for text in texts]
        return rest


def _require_unbroken_lists(words: list[str]) -> None:
    for place, (first, second) in enumerate(itertools.pairwise(words)):
        is_value = first.startswith("-") or (place > 0 and words[place - 1].startswith("-"))
        is_broken = first.endswith(",") or (second.startswith(",") and not first.startswith("-"))
        if is_value and is_broken and not second.startswith("-"):
            raise UsageError(
                f"the shell has split `{first} {second}` at its space. Write the list without "
                f"spaces, as in `{first}{second}`, or put it in quotes."
            )


def _path(name: str, text: str) -> Path:
    """An empty one would be the working directory, and usually comes of an unset variable."""
    if not text:
        raise UsageError(f"{name} is empty. Name a path, or leave it out.")
    return typed_path(text)


def read_percent(option: str, text: str) -> float:
    number, unit = split_unit(text) or (-1, "")
    if not (unit in ("", "%") and 0 <= number <= 100):
        raise UsageError(f"{option} takes a percentage from 0 to 100, such as 5%, not {text!r}.")
    return float(number)
