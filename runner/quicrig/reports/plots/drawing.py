"""Draws panels with matplotlib: in grey alone, and with type that is legible at the true size."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, cycle
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, PercentFormatter

from quicrig.basics.progress import printable
from quicrig.reports.plots.panels import (
    CPU_CATEGORIES,
    Curves,
    Grid,
    Lines,
    Panel,
    Row,
    Rows,
    Shares,
    Style,
    Timelines,
)

_FONT_PT = 7
_ROW_IN = 0.14
_CHARACTER_IN = 0.056
_MAX_LABEL_CHARACTERS = 34
_PNG_DPI = 300
_FILLS = ("0.97", "0.78", "0.58", "0.38", "0.88", "0.68", "0.48")
_CATEGORY_LOOKS = (("0.3", ""), ("0.95", "////"), ("0.65", ""), ("0.95", "...."), ("1", ""))
_DASHES = ("-", "--", ":", "-.")
_MARKERS = "os^D"
_STYLE: dict[Any, Any] = {
    "font.size": _FONT_PT,
    "axes.titlesize": _FONT_PT,
    "axes.linewidth": 0.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "0.88",
    "grid.linewidth": 0.4,
    "hatch.linewidth": 0.4,
    "lines.linewidth": 0.7,
    "patch.linewidth": 0.5,
    "legend.frameon": False,
    # A name may hold a dollar sign.
    "text.parse_math": False,
    # Publishers refuse fonts of type 3.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "quicrig",
}
# Without a date, the same runs give the same file.
_METADATA: Mapping[str, dict[str, None]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def drawn(panels: Sequence[Panel], width_in: float, form: str) -> bytes:
    heights_in = [_height_in(panel, width_in) + 0.2 * bool(panels[1:]) for panel in panels]
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # Once for each glyph is enough.
        warnings.simplefilter("once")
        figure = Figure((width_in, sum(heights_in)), layout="constrained")
        parts = figure.subfigures(len(panels), squeeze=False, height_ratios=heights_in)
        for panel, part in zip(panels, parts.flat, strict=True):
            if panels[1:]:
                part.suptitle(_wrapped(panel.title, width_in), size=_FONT_PT, weight="bold")
            match content := panel.content:
                case Rows():
                    _draw_rows(part.subplots(), content, width_in)
                    part.supxlabel(_wrapped(content.axis, width_in), size=_FONT_PT)
                case Grid():
                    _draw_grid(part.subplots(), content, width_in)
                case Shares():
                    _draw_shares(part.subplots(), content)
                case Curves():
                    _draw_curves(part.subplots(), content, width_in)
                case Lines():
                    _draw_lines(part.subplots(), content, width_in)
                case Timelines():
                    _draw_timelines(part, content, width_in)
        file = io.BytesIO()
        figure.savefig(file, format=form, dpi=_PNG_DPI, metadata=_METADATA.get(form))
    return file.getvalue()


def _height_in(panel: Panel, width_in: float) -> float:
    match content := panel.content:
        case Rows():
            return 0.55 + _ROW_IN * sum(len(rows) + 1.2 for rows in content.groups.values())
        case Shares():
            return 0.75 + _ROW_IN * sum(len(rows) + 1.2 for rows in content.groups.values())
        case Grid():
            slanted_in = 0.75 * _CHARACTER_IN * max(len(_label(name)) for name in content.servers)
            return 0.5 + 0.2 * len(content.clients) + slanted_in * _is_slanted(content, width_in)
        case Curves() | Lines():
            return 1.6 + _ROW_IN * len(content.curves)
        case Timelines():
            return 0.45 + 0.9 * len(content.charts) + _ROW_IN * len(content.names)


def _label(text: str, most: int = _MAX_LABEL_CHARACTERS) -> str:
    shown = printable(text)
    return shown if len(shown) <= most else f"{shown[: most - 1]}\N{HORIZONTAL ELLIPSIS}"


def _wrapped(text: str, width_in: float) -> str:
    return textwrap.fill(printable(text), int(width_in / _CHARACTER_IN) - 2)


def _in_groups(axes: Axes, groups: Mapping[str, Sequence[str]]) -> list[float]:
    """Labels rows from the top down, each group under its heading. Returns their places."""
    places, y = [], 0.0
    for heading, labels in groups.items():
        axes.annotate(
            _label(heading, 60),
            (0.01, y),
            xycoords=("subfigure fraction", "data"),
            va="center",
            weight="bold",
            annotation_clip=False,
            bbox={"facecolor": "white", "edgecolor": "none", "pad": 0.5},
        ).set_in_layout(False)
        places += [y + 1 + step for step in range(len(labels))]
        y += len(labels) + 1.2
    axes.set_yticks(places, [_label(label) for labels in groups.values() for label in labels])
    axes.set_ylim(y - 0.5, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    return places


def _draw_rows(axes: Axes, content: Rows, width_in: float) -> None:
    rows = [row for own in content.groups.values() for row in own]
    places = _in_groups(
        axes, {name: [r.label for r in own] for name, own in content.groups.items()}
    )
    fills = dict(zip(dict.fromkeys(row.label for row in rows), cycle(_FILLS)))
    for row, y in zip(rows, places, strict=True):
        _draw_row(axes, row, y, fills[row.label], content.style)
    notes = axes.secondary_yaxis("right")
    notes.set_yticks(places, [row.note for row in rows])
    notes.tick_params(length=0)
    notes.spines["right"].set_visible(False)
    axes.set_xlim(0, 1.04 * max(row.figure.extremes[1] for row in rows) or 1)
    axes.xaxis.set_major_locator(MaxNLocator(max(3, int(1.6 * width_in) - 2)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))


def _draw_row(axes: Axes, row: Row, y: float, fill: str, style: Style) -> None:
    figure = row.figure
    if style is Style.BARS:
        axes.barh(y, figure.median, 0.75, color=fill, edgecolor="black")
    if not figure.interval:
        axes.plot(row.values, [y] * len(row.values), "o", color="black", markersize=1.3)
    elif style is Style.BARS:
        axes.plot(figure.interval, [y, y], "|-", color="black", markersize=3, markeredgewidth=0.7)
    else:
        (lower, upper), median = figure.quartiles, figure.median
        axes.plot(figure.extremes, [y, y], "|-", color="black", markersize=3, markeredgewidth=0.7)
        axes.barh(y, upper - lower, 0.75, lower, color="0.85", edgecolor="black", zorder=3)
        axes.plot([median, median], [y - 0.33, y + 0.33], color="black", linewidth=1, zorder=4)


def _cell_width_in(content: Grid, width_in: float) -> float:
    names_in = _CHARACTER_IN * max(len(_label(name)) for name in content.clients)
    return (width_in - 0.35 - names_in) / len(content.servers)


def _is_slanted(content: Grid, width_in: float) -> bool:
    return _CHARACTER_IN * max(map(len, content.servers)) > _cell_width_in(content, width_in)


def _draw_grid(axes: Axes, content: Grid, width_in: float) -> None:
    longest = max(len(text) for text, _ in content.entries.values())
    fitting = _cell_width_in(content, width_in) / (1.15 * _CHARACTER_IN * longest)
    for (server, client), (text, shade) in content.entries.items():
        x, y = content.servers.index(server), content.clients.index(client)
        axes.barh(y, 1, 1, x - 0.5, color=f"{0.97 - 0.75 * shade:.3f}", edgecolor="white")
        ink = "white" if shade > 0.6 else "black"
        axes.text(x, y, text, ha="center", va="center", color=ink, size=_FONT_PT * min(1, fitting))
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(content.servers)), [*map(_label, content.servers)])
    for name in axes.get_xticklabels() if _is_slanted(content, width_in) else ():
        name.set(**slant)
    axes.set_yticks(range(len(content.clients)), [*map(_label, content.clients)])
    axes.set(xlim=(-0.5, len(content.servers) - 0.5), ylim=(len(content.clients) - 0.5, -0.5))
    axes.set(xlabel="Server", ylabel="Client", title=printable(content.legend))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _draw_shares(axes: Axes, content: Shares) -> None:
    places = _in_groups(axes, {name: [*roles] for name, roles in content.groups.items()})
    rows = [shares for roles in content.groups.values() for shares in roles.values()]
    starts = [[0, *accumulate(shares)] for shares in rows]
    for n, (label, (fill, hatch)) in enumerate(
        zip(CPU_CATEGORIES.values(), _CATEGORY_LOOKS, strict=True)
    ):
        widths, lefts = [shares[n] for shares in rows], [own[n] for own in starts]
        axes.barh(
            places, widths, 0.8, lefts, color=fill, hatch=hatch, edgecolor="black", label=label
        )
    axes.set(xlim=(0, 1), xlabel="Share of working time")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.figure.legend(loc="outside lower center", ncols=3, columnspacing=1, handlelength=1.4)


def _draw_curves(axes: Axes, content: Curves, width_in: float) -> None:
    # A logarithmic axis has no zero, so packets that left together are drawn at its left edge.
    floor_us = min([1, *(gap for cdf in content.curves.values() for gap, _ in cdf if gap > 0)]) / 2
    lines = []
    for n, cdf in enumerate(content.curves.values()):
        gaps, shares = [max(gap, floor_us) for gap, _ in cdf], [share for _, share in cdf]
        lines += axes.step(gaps, shares, where="post", **_line_look(n))
    axes.set(xscale="log", xlabel="Gap (\N{MICRO SIGN}s)", ylabel="Share up to it")
    axes.set_ylim(top=1 + 0.02 * (1 - axes.get_ylim()[0]))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    axes.xaxis.set_minor_formatter(FuncFormatter(lambda *_: ""))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    _finish_curves(axes, lines, content.curves, width_in)


def _draw_lines(axes: Axes, content: Lines, width_in: float) -> None:
    lines = []
    for n, points in enumerate(content.curves.values()):
        marker = "" if content.are_shares else _MARKERS[n % len(_MARKERS)]
        lines += axes.plot(*zip(*points, strict=True), marker=marker, markersize=2, **_line_look(n))
    axes.set(xscale="log", yscale="log", xlabel=content.x_label, ylabel=printable(content.y_label))
    for axis in (axes.xaxis, axes.yaxis):
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1,) if high > 100 * low else (1, 2, 5)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
        axis.set_minor_formatter(FuncFormatter(lambda *_: ""))
    if content.are_shares:
        axes.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.10g}%"))
    _finish_curves(axes, lines, content.curves, width_in)


def _draw_timelines(part: SubFigure, content: Timelines, width_in: float) -> None:
    stacked = part.subplots(len(content.charts), sharex=True, squeeze=False).flat
    for axes, (label, curves) in zip(stacked, content.charts.items(), strict=True):
        lines = []
        for n, points in enumerate(curves):
            values = [math.nan if value is None else value for _, value in points]
            lines += axes.plot([time_s for time_s, _ in points], values, **_line_look(n))
        axes.set_title(label, loc="left", pad=2)
        axes.set_ylim(0, 1.05 * max(axes.get_ylim()[1], 1))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
        axes.grid(visible=True)
    axes.set(xlabel="Time (s)", xlim=(0, None))
    _finish_curves(axes, lines, content.names, width_in)


def _line_look(n: int) -> dict[str, Any]:
    colour = "0.55" if n >= len(_DASHES) else "black"
    return {"color": colour, "linestyle": _DASHES[n % len(_DASHES)], "linewidth": 1}


def _finish_curves(
    axes: Axes, lines: Sequence[Line2D], names: Iterable[str], width_in: float
) -> None:
    axes.grid(visible=True)
    labels = [_label(name, int(width_in / _CHARACTER_IN) - 10) for name in names]
    axes.figure.legend(lines, labels, loc="outside lower center")
