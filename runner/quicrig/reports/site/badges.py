"""A stack's status badge. No I/O."""

import re
from collections import Counter
from html import escape

from quicrig.basics.progress import printable
from quicrig.reports.site.files import short_hash
from quicrig.reports.site.standing import PEERS_FAULT

_PLAIN_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,63}")
_CHARACTER_WIDTH = 6.6
_PADDING = 7
_GREEN, _AMBER, _RED, _GREY = "#1a7f45", "#9a6200", "#c22a2a", "#667085"


def badge_file(stack: str) -> str:
    """Depends on the name alone, so that a README's link stays good."""
    return f"{stack}.svg" if _PLAIN_NAME.fullmatch(stack) else f"~{short_hash(stack)}.svg"


def _status(outcomes: Counter[str], is_complete: bool) -> tuple[str, str]:
    """The words and the colour. Green takes a verdict on every cell that was tried."""
    passed, failed, errors = (outcomes[word] for word in ("passed", "failed", "error"))
    words = [f"{passed} of {passed + failed + errors} passed" if passed or failed else "no verdict"]
    words += [f"{errors} error{'s' * (errors > 1)}"] if errors else []
    words += [f"{count} unsupported"] if (count := outcomes["unsupported"]) else []
    words += [f"{count} failed by a peer"] if (count := outcomes[PEERS_FAULT]) else []
    words += [] if is_complete else ["incomplete"]
    if failed:
        colour = _AMBER if passed >= 0.9 * (passed + failed) else _RED
    else:
        colour = _GREEN if passed and is_complete and not errors else _GREY
    return ", ".join(words), colour


def badge(stack: str, outcomes: Counter[str], is_complete: bool) -> str:
    status, colour = _status(outcomes, is_complete)
    name = printable(stack)
    label = name if len(name) <= 40 else f"{name[:39]}…"
    left, right = (round(len(text) * _CHARACTER_WIDTH) + 2 * _PADDING for text in (label, status))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + right}" height="20" role="img">'
        f"<title>{escape(name)}: {status}</title>"
        f'<rect width="{left + right}" height="20" rx="3" fill="{colour}"/>'
        f'<path d="M3 0H{left}V20H3a3 3 0 0 1-3-3V3a3 3 0 0 1 3-3" fill="#26324a"/>'
        '<g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11" '
        'text-anchor="middle">'
        f'<text x="{left / 2}" y="14">{escape(label)}</text>'
        f'<text x="{left + right / 2}" y="14">{status}</text></g></svg>\n'
    )
