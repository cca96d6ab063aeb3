"""Markdown in which names and reasons, which come from users and endpoints, stay text."""

import re
from collections.abc import Iterable, Sequence

from quicrig.basics.progress import printable


def escaped(text: str) -> str:
    marked_off = re.sub(r"([\\`*_\[\]<>|~&!#$])", r"\\\1", printable(text))
    # GitHub finds mentions after it has undone escapes, so only a word joiner stops one.
    return re.sub(r"(?<!\w)@", "@&#8288;", marked_off)


def table(headings: Sequence[str], rows: Iterable[Sequence[str | Sequence[str]]]) -> str:
    """An entry is a line of text, or several."""

    def line(entries: Iterable[str | Sequence[str]]) -> str:
        texts = ("<br>".join(map(escaped, [e] if isinstance(e, str) else e)) for e in entries)
        return f"| {' | '.join(texts)} |"

    return "\n".join([line(headings), line(["---"] * len(headings)), *map(line, rows)])
