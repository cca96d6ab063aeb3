"""Reduces a flame graph to shapes and text, so that it is harmless even when opened by itself."""

import re
from collections.abc import Callable
from typing import BinaryIO
from xml.etree import ElementTree

from quicrig.reports.site.opening import RefusedError

_MAX_BYTES = 16 << 20
_NAMESPACE = "http://www.w3.org/2000/svg"
_ELEMENTS = re.compile(r"svg|g|rect|line|text|tspan|title|desc|style")
_ATTRIBUTES = re.compile(
    r"r?[xy][12]?|width|height|viewBox|transform|class|style|role|aria-label|opacity|overflow"
    r"|(fill|stroke|font|text)(-[a-z]+)?|dominant-baseline|pointer-events"
)
# The ways in which CSS names another file. An escape could spell any of them.
_REFERENCE = re.compile(r"url\(|src\(|image(-set)?\(|@import|\\", re.IGNORECASE)


def inert_svg(source: BinaryIO, reworded: Callable[[str], str] = str) -> str:
    """Its labels pass through `reworded`."""
    content = source.read(_MAX_BYTES + 1)
    if len(content) > _MAX_BYTES:
        raise RefusedError(f"larger than {_MAX_BYTES >> 20} MiB")
    try:
        text = content.decode()
        if "<!ENTITY" in text:
            raise RefusedError("it defines XML entities")
        root = ElementTree.fromstring(text)
        if root.tag != f"{{{_NAMESPACE}}}svg":
            raise RefusedError("not an SVG file")
        drawing = _drawing_of(root)
        for label in (element for element in drawing.iter() if element.tag != "style"):
            label.text = label.text and reworded(label.text)
        drawing.set("xmlns", _NAMESPACE)
        return ElementTree.tostring(drawing, encoding="unicode")
    except (ValueError, ElementTree.ParseError, RecursionError):
        raise RefusedError("not an SVG file") from None


def _drawing_of(element: ElementTree.Element) -> ElementTree.Element:
    attributes = {
        name: value
        for name, value in element.items()
        if _ATTRIBUTES.fullmatch(name) and not _REFERENCE.search(value)
    }
    kept = ElementTree.Element(_name_of(element), attributes)
    if kept.tag == "style":
        kept.text = "" if _REFERENCE.search(element.text or "") else element.text
    else:
        kept.text = element.text
        kept.extend(_drawing_of(child) for child in element if _ELEMENTS.fullmatch(_name_of(child)))
    kept.tail = element.tail
    return kept


def _name_of(element: ElementTree.Element) -> str:
    return element.tag.removeprefix(f"{{{_NAMESPACE}}}")
