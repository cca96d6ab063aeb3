"""Turns YAML into text, lists and dictionaries, or says what in it cannot be meant.

Scalars stay text until a model reads them, so `off` and `02:00:...` mean what they say.
"""

import re
from pathlib import Path
from typing import Any

import yaml
from yaml.reader import ReaderError

from quicrig.basics.errors import UsageError
from quicrig.basics.inputs import MAX_DEPTH, read_text, too_deep

MAX_VALUES = 10_000
_TAG = "tag:yaml.org,2002:"
_COLON = re.compile(r"\s*:")
_IN_QUOTES = "Put the value in quotes."
# By words of the parser's complaint.
_FIXES = {
    "alias": f"In YAML, a value that begins with * names an anchor. {_IN_QUOTES}",
    "'\\t'": "Indent with spaces, and not with tabs.",
    "cannot start any token": _IN_QUOTES,
    "escape": "Put text that holds a backslash in single quotes.",
    "mapping values are not allowed": (
        "Put a space after each key's colon, indent keys of one level alike, and quote a value "
        "that holds a colon."
    ),
    "expected ':'": "Put a colon and a space after each key.",
    "expected ','": "Close each bracket, and quote a value that holds one.",
    "expected <block end>": "Indent keys of one level alike, and put a space after each colon.",
}

# The keys that lead to a value, and the line of each value.
Where = tuple[str | int, ...]
Lines = dict[Where, int]


def parse_yaml(file: Path) -> tuple[object, Lines]:
    text = read_text(file)
    try:
        reader = _Reader(file, text)
        return reader.document(), reader.lines
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise UsageError(f"{file}:{line}: {error.reason}. Save it as plain text.") from None
    except yaml.MarkedYAMLError as error:
        said = ", ".join(filter(None, (error.context, error.problem)))
        fix = next((f" {fix}" for words, fix in _FIXES.items() if words in said), "")
        is_about_a_key = "simple key" in said
        mark = error.context_mark if is_about_a_key else error.problem_mark
        line = mark.line + 1 if mark else 1
        raise UsageError(f"{file}:{line}: not valid YAML: {said}.{fix}") from None


class _Reader(yaml.SafeLoader):
    """It counts values as they are parsed, and again as aliases repeat them."""

    def __init__(self, file: Path, text: str) -> None:
        super().__init__(text)
        self.lines: Lines = {}
        self._file, self._text = file, text
        self._count = self._depth = 0

    def document(self) -> object:
        found: yaml.Node | None = None
        while self.check_node():
            node = self.get_node()
            if node is None or node.tag == f"{_TAG}null":
                continue
            if found:
                raise self._refusal(
                    node, "a second YAML document begins here. Remove the `---` before it, or "
                    "give each document a file of its own"
                )  # fmt: skip
            found = node
        self._count = 0
        return self._plain(found, ()) if found else {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        is_key = isinstance(parent, yaml.MappingNode) and index is None
        self._note(self._depth, values=0 if is_key else 1)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def _note(self, depth: int, values: int = 1) -> None:
        self._count += values
        if depth > MAX_DEPTH:
            raise too_deep(self._file)
        if self._count > MAX_VALUES:
            raise UsageError(f"{self._file} holds more than the limit of {MAX_VALUES:,} values.")

    def _refusal(self, node: yaml.Node, problem: str) -> UsageError:
        return UsageError(f"{self._file}:{node.start_mark.line + 1}: {problem}.")

    def _plain(self, node: yaml.Node, at: Where, merges: int = 0) -> Any:
        self._note(len(at) + merges)
        self.lines.setdefault(at, node.start_mark.line + 1)
        if not node.tag.startswith(_TAG):
            raise self._refusal(node, f"in YAML, {node.tag} is a tag. {_IN_QUOTES[:-1]}")
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*at, i), merges) for i, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, at, merges)
        return None if node.tag == f"{_TAG}null" else node.value

    def _mapping(self, node: yaml.MappingNode, at: Where, merges: int) -> dict[str, object]:
        # By folded key, since some keys are read without regard to case.
        own: dict[str, tuple[str, object]] = {}
        merged: list[yaml.Node] = []
        for key, value in node.value:
            name = self._name_of(key)
            if key.tag == f"{_TAG}merge":
                merged += value.value if isinstance(value, yaml.SequenceNode) else [value]
                continue
            if name.casefold() in own:
                raise self._refusal(key, f"the key {name!r} appears twice. Keep one of them")
            self.lines.setdefault((*at, name), key.start_mark.line + 1)
            own[name.casefold()] = name, self._plain(value, (*at, name), merges)
        for source in merged:
            if not isinstance(source, yaml.MappingNode):
                raise self._refusal(source, "`<<` takes an alias of keys with values, as in *name")
            for name, value in self._plain(source, at, merges + 1).items():
                own.setdefault(name.casefold(), (name, value))
        return dict(own.values())

    def _name_of(self, key: yaml.Node) -> str:
        if not isinstance(key, yaml.ScalarNode):
            raise self._refusal(key, "a key must be a word, and this one is a list or has keys")
        name = str(key.value).strip()
        if _COLON.match(self._text, key.end_mark.index):
            return name
        # Within braces, YAML takes whatever stands between two commas for a key.
        word, colon, rest = name.partition(":")
        if colon:
            raise self._refusal(key, f"{name!r} lacks a space. Write `{word}: {rest}`")
        raise self._refusal(
            key,
            f"{name!r} has no value. Within braces a comma begins the next key, so write a list "
            "as [a, b], a fraction as 1.5, and text with a comma in quotes",
        )
