"""Draws call stacks as an SVG that holds no script. No I/O."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from xml.sax.saxutils import escape

from quicrig.basics.progress import printable
from quicrig.running.measuring.call_stacks import Stack, category_of

_WIDTH, _ROW, _TOP, _LETTER = 1200, 17, 52, 6.7
_NARROWEST = 1.0
_LOOKS = {
    "io": ("I/O", "#f0c878"),
    "packet_io": ("packet I/O", "#8fc1e8"),
    "crypto": ("crypto", "#f0a08c"),
    "connection_management": ("connection management", "#9ad4b0"),
    "general": ("general", "#d0d0d0"),
}


def draw(stacks: Mapping[Stack, int], title: str) -> str:
    """Callers are below their callees. A box has the colour of the category that it belongs to."""
    total = sum(stacks.values())
    boxes = list(_boxes(stacks, (), 0, _WIDTH / total))
    height = _TOP + _ROW * max(len(stack) for stack, *_ in boxes)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" '
        'font-family="monospace" font-size="11">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="4" y="17" font-size="14">{_text(title)}</text>',
    ]
    left = 4.0
    for label, colour in _LOOKS.values():
        parts.append(f'<rect x="{left:.0f}" y="27" width="11" height="11" fill="{colour}"/>')
        parts.append(f'<text x="{left + 15:.0f}" y="37">{label}</text>')
        left += 36 + _LETTER * len(label)
    for stack, left, width, count in boxes:
        top, name, room = height - _ROW * len(stack), stack[-1], int((width - 4) / _LETTER)
        label = name if len(name) <= room else f"{name[: room - 1]}…" if room > 3 else ""
        parts.append(
            f"<g><title>{_text(name)}: {count / total:.1%}</title>"
            f'<rect x="{left:.1f}" y="{top}" width="{width:.1f}" height="{_ROW - 1}" '
            f'fill="{_LOOKS[category_of(stack)][1]}" stroke="#fff" stroke-width="0.5"/>'
            f'<text x="{left + 2:.1f}" y="{top + 12}">{_text(label)}</text></g>'
        )
    return "\n".join([*parts, "</svg>\n"])


def _boxes(
    stacks: Mapping[Stack, int], caller: Stack, left: float, scale: float
) -> Iterator[tuple[Stack, float, float, int]]:
    by_callee: dict[str, Counter[Stack]] = defaultdict(Counter)
    for stack, count in stacks.items():
        if len(stack) > len(caller):
            by_callee[stack[len(caller)]][stack] = count
    for name, below in sorted(by_callee.items()):
        if (width := below.total() * scale) >= _NARROWEST:
            yield (*caller, name), left, width, below.total()
            yield from _boxes(below, (*caller, name), left, scale)
        left += width


def _text(text: str) -> str:
    return escape(printable(text))
