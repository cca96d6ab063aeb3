"""What a figure shows, as plain values, with a panel for each set of conditions. No I/O."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from quicrig.basics.errors import UsageError, unknown
from quicrig.reports.datapaths import Bar, datapath_charts
from quicrig.reports.shown import COST_METRICS, Shown, latest_cells, settings_text
from quicrig.results.estimates import MIN_SAMPLES_FOR_INTERVAL, Estimate
from quicrig.results.metrics import OF_SHAPED_LINK, OVER_TIME, Metric, format_value
from quicrig.results.model import ROLES, Outcome, Role, Run

MAX_PANELS = 8
MAX_ROWS = 120
MAX_CURVES = 8
CPU_CATEGORIES = {
    "packet_io": "Packet I/O",
    "crypto": "Crypto",
    "connection_management": "Connection management",
    "io": "I/O",
    "general": "General",
}
# These say what was measured, and cast no doubt on the figure.
_PLAIN_MARKS = {"stock", "simulated", "link-limited"}
_DOUBT = "\N{DAGGER}"


class Kind(StrEnum):
    LOAD = "load"
    DATAPATHS = "datapaths"
    SETTINGS = "settings"
    MATRIX = "matrix"
    CPU = "cpu"
    SPACING = "spacing"
    LATENCY = "latency"
    SERIES = "series"


class Style(StrEnum):
    BARS = "bars"
    BOXES = "boxes"


@dataclass(frozen=True)
class Request:
    kind: Kind | None = None
    style: Style = Style.BARS
    metric: str = ""
    tests: Sequence[str] = ()
    servers: Sequence[str] = ()
    clients: Sequence[str] = ()


@dataclass(frozen=True)
class Row:
    label: str
    values: Sequence[float]
    figure: Estimate
    note: str


@dataclass(frozen=True)
class Rows:
    groups: dict[str, list[Row]]
    axis: str
    style: Style


@dataclass(frozen=True)
class Grid:
    servers: Sequence[str]
    clients: Sequence[str]
    # By server and client: the text, and how dark it is, from 0 to 1.
    entries: dict[tuple[str, str], tuple[str, float]]
    legend: str


@dataclass(frozen=True)
class Shares:
    # By pair and then by role, in the order of `CPU_CATEGORIES`.
    groups: dict[str, dict[Role, list[float]]]


@dataclass(frozen=True)
class Curves:
    curves: dict[str, Sequence[tuple[float, float]]]


@dataclass(frozen=True)
class Lines:
    """Both axes are logarithmic."""

    curves: dict[str, Sequence[tuple[float, float]]]
    x_label: str
    y_label: str
    # Otherwise each point is a cell, and is marked.
    are_shares: bool = False


@dataclass(frozen=True)
class Timelines:
    """A chart for each quantity, on one axis of time."""

    names: Sequence[str]
    # By the quantity's label, for each name: seconds and values, of which None is a gap.
    charts: dict[str, list[list[tuple[float, float | None]]]]


Content = Rows | Grid | Shares | Curves | Lines | Timelines


@dataclass(frozen=True)
class Panel:
    content: Content
    # What tells it from the figure's other panels.
    title: str
    caption: str


def panels_for(runs: Sequence[Run], request: Request) -> tuple[Kind, list[Panel]]:
    cells = latest_cells(runs)
    narrowing = {"test": request.tests, "server": request.servers, "client": request.clients}
    for field, wanted in narrowing.items():
        known = {getattr(each.cell, field).casefold(): None for each in cells}
        for name in (name for name in wanted if name.casefold() not in known):
            raise unknown(field, name, known)
        folded = {name.casefold() for name in wanted} or known.keys()
        cells = [each for each in cells if getattr(each.cell, field).casefold() in folded]
    offered = {name: None for each in cells for name in each.figures}
    if request.kind is Kind.SERIES:
        offered = {metric.name: None for metric in OVER_TIME}
    if request.metric and request.metric not in offered:
        raise unknown("metric", request.metric, offered)
    for kind in [request.kind] if request.kind else Kind:
        if panels := [*_KINDS[kind][0](cells, request)]:
            _require_room(len(panels), MAX_PANELS, "panels")
            return kind, panels
    raise UsageError(f"there is nothing to draw: {_KINDS[request.kind or Kind.MATRIX][1]}.")


def _require_room(count: int, most: int, things: str) -> None:
    if count > most:
        raise UsageError(
            f"the figure would have {count} {things}, and {most} fit. "
            "Name fewer runs, or narrow it with --test, --server and --client."
        )


def _by_datapath(cells: Sequence[Shown], request: Request) -> Iterator[Panel]:
    for chart in datapath_charts(cells):
        yield from _rows(chart.stacks, chart.baseline, request)


def _by_setting(cells: Sequence[Shown], request: Request) -> Iterator[Panel]:
    for group in _grouped((each for each in cells if each.figures), _footing):
        if pairs := [own for own in _grouped(group, _pair) if _differing(own)]:
            keys = _differing([each for own in pairs for each in own])
            groups = {_pair(own[0]): [Bar(_among(e, keys), e) for e in own] for own in pairs}
            yield from _rows(groups, _among(max(pairs, key=len)[0], keys), request)


def _rows(groups: dict[str, list[Bar]], baseline: str, request: Request) -> Iterator[Panel]:
    cells = [bar.shown for bars in groups.values() for bar in bars]
    metric = _metric(cells[0], request.metric)
    rows = {name: [*_compared(bars, baseline, metric)] for name, bars in groups.items()}
    if not (rows := {name: own for name, own in rows.items() if own}):
        return
    _require_room(sum(map(len, rows.values())), MAX_ROWS, "rows")
    axis = f"{metric.label} ({metric.unit}). Ratios are to {_in_a_sentence(baseline)}."
    reading = (
        "Boxes span the quartiles, with the median as a line and whiskers to the extremes"
        if request.style is Style.BOXES
        else "Bars are medians, with the interval that holds the true median"
    )
    if not all(row.figure.interval for own in rows.values() for row in own):
        reading += f". With under {MIN_SAMPLES_FOR_INTERVAL} samples, dots show each instead"
    yield _panel(Rows(rows, axis, request.style), cells, reading)


def _compared(bars: Sequence[Bar], baseline: str, metric: Metric) -> Iterator[Row]:
    """A ratio needs the baseline, from the same images."""
    bars = [bar for bar in bars if metric.name in bar.shown.figures]
    base = next((bar.shown for bar in bars if bar.label == baseline), None)
    for bar in bars:
        figure = bar.shown.figures[metric.name]
        note = format_value(figure.median) + _DOUBT * _is_doubted(bar.shown)
        if base and base is not bar.shown and _images(base) == _images(bar.shown):
            divisor = base.figures[metric.name].median
            note += f"  {figure.median / divisor:.2f}\N{MULTIPLICATION SIGN}" if divisor else ""
        yield Row(bar.label, bar.shown.values[metric.name], figure, note)


def _matrices(cells: Sequence[Shown], request: Request) -> Iterator[Panel]:
    interop = [each for each in cells if not each.test.is_measurement and not request.metric]
    for group in _grouped(interop, lambda each: each.run.imported_from):
        entries = {_names(own[0]): _tally(own) for own in _grouped(group, _names)}
        tests = len({each.cell.test for each in group})
        reading = f"Passed, of those of {tests} tests that were neither unsupported nor skipped"
        yield _panel(_grid(entries, "Tests passed"), group, reading)
    # Beside interop tests, a measurement is drawn only if it is named.
    measured = [] if interop else [each for each in cells if each.figures]
    for on_link in _grouped(measured, _footing):
        metric = _metric(on_link[0], request.metric)
        on_link = [each for each in on_link if metric.name in each.figures]
        # The panels of one link share their shades.
        top = max((each.figures[metric.name].median for each in on_link), default=0) or 1
        for group in _grouped(on_link, lambda each: each.variant):
            entries = {
                _names(each): (format_value(median) + _DOUBT * _is_doubted(each), median / top)
                for each in group
                for median in [each.figures[metric.name].median]
            }
            yield _panel(_grid(entries, f"{metric.label} ({metric.unit})"), group, "Medians")


def _tally(cells: Sequence[Shown]) -> tuple[str, float]:
    counts = Counter(each.cell.outcome for each in cells)
    tried = counts[Outcome.PASSED] + counts[Outcome.FAILED] + counts[Outcome.ERROR]
    # Darker for more failures, and dark enough to see for one.
    shade = (
        0.25 + 0.75 * (1 - counts[Outcome.PASSED] / tried) if tried > counts[Outcome.PASSED] else 0
    )
    return (f"{counts[Outcome.PASSED]}/{tried}" if tried else "\N{EN DASH}"), shade


def _grid(entries: dict[tuple[str, str], tuple[str, float]], legend: str) -> Grid:
    servers, clients = (sorted(set(names)) for names in zip(*entries, strict=True))
    _require_room(max(len(servers), len(clients)), MAX_ROWS // 3, "stacks")
    return Grid(servers, clients, entries, legend)


def _cpu_profiles(cells: Sequence[Shown], _: Request) -> Iterator[Panel]:
    for group in _grouped((each for each in cells if each.cell.cpu_profiles), _footing):
        _require_room(len(ROLES) * len(group), MAX_ROWS, "rows")
        groups = {
            _label(each, group): {
                role: [profile.categories.get(name, 0) for name in CPU_CATEGORIES]
                for role in ROLES
                if (profile := each.cell.cpu_profiles.get(role))
            }
            for each in group
        }
        yield _panel(Shares(groups), group, "Shares of working time, without idle polling")


def _spacings(cells: Sequence[Shown], _: Request) -> Iterator[Panel]:
    for group in _grouped((e for e in cells if e.cell.gaps and e.cell.gaps.cdf), _footing):
        _require_room(len(group), MAX_CURVES, "curves")
        gaps = {_label(each, group): each.cell.gaps for each in group if each.cell.gaps}
        sources = ", ".join(dict.fromkeys(found.source for found in gaps.values()))
        curves = Curves({label: found.cdf for label, found in gaps.items()})
        yield _panel(curves, group, f"Gaps between the server's packets, timed by: {sources}")


def _against_load(cells: Sequence[Shown], request: Request) -> Iterator[Panel]:
    loaded = (each for each in cells if each.figures and "load" in each.cell.settings)
    for group in _grouped(loaded, lambda each: (each.cell.test, each.machine)):
        metric, curves = _metric(group[0], request.metric), defaultdict(list)
        for each in (each for each in group if metric.name in each.figures):
            point = float(each.cell.settings["load"]), each.figures[metric.name].median
            curves[_label_with_link(each, group, "load")].append(point)
        if any(len(points) > 1 for points in curves.values()):
            _require_room(len(curves), MAX_CURVES, "curves")
            axes = "Offered load (requests/s)", f"{metric.label} ({metric.unit})"
            lines = Lines({label: sorted(points) for label, points in curves.items()}, *axes)
            reading = "Medians of the samples, with each request timed from its planned departure"
            yield _panel(lines, group, reading)


def _latencies(cells: Sequence[Shown], _: Request) -> Iterator[Panel]:
    timed = (each for each in cells if each.latency_tail)
    for group in _grouped(timed, lambda each: (each.cell.test, each.machine)):
        _require_room(len(group), MAX_CURVES, "curves")
        axes = "Latency (\N{MICRO SIGN}s)", "Share that took so long"
        lines = Lines({_label_with_link(e, group): e.latency_tail for e in group}, *axes, True)
        yield _panel(lines, group, "The requests of all samples, the unanswered ones too")


def _over_time(cells: Sequence[Shown], request: Request) -> Iterator[Panel]:
    for group in _grouped((each for each in cells if each.series), _footing):
        if group[1:]:
            _require_room(len(group), MAX_CURVES, "curves")
            named, reading = (
                {_label(e, group): e.series for e in group},
                "Each cell's median sample",
            )
        else:
            samples = enumerate(group[0].cell.samples[:MAX_CURVES], 1)
            named = {f"{_pair(group[0])}, sample {n}": sample.series for n, sample in samples}
            reading = f"{len(named)} of them are drawn"
        charts = {
            f"{metric.label} ({metric.unit})": [
                [
                    ((n + 0.5) * own.step_s, value)
                    for n, value in enumerate(own.values.get(metric.name, ()))
                ]
                if own
                else []
                for own in named.values()
            ]
            for metric in OVER_TIME
            if request.metric in ("", metric.name)
        }
        if charts := {label: curves for label, curves in charts.items() if any(curves)}:
            reading += ". Goodput here is the payload that the link delivered"
            yield _panel(Timelines([*named], charts), group, reading)


_KINDS: dict[Kind, tuple[Callable[[Sequence[Shown], Request], Iterator[Panel]], str]] = {
    Kind.LOAD: (_against_load, "no latency was measured at two loads (--sweep load=...)"),
    Kind.LATENCY: (_latencies, "no test here times requests (-t latency)"),
    Kind.DATAPATHS: (_by_datapath, "no stack was measured with itself on two datapaths"),
    Kind.SETTINGS: (_by_setting, "no pair was measured with two values of a setting (--sweep)"),
    Kind.MATRIX: (_matrices, "the runs have no results"),
    Kind.SERIES: (_over_time, "no sample from a shaped link has that (--set delay=10ms)"),
    Kind.CPU: (_cpu_profiles, "no endpoint was profiled (--collect perf)"),
    Kind.SPACING: (_spacings, "the gaps between packets were not collected (--collect gaps)"),
}


def _panel(content: Content, cells: Sequence[Shown], reading: str) -> Panel:
    def listed(values: Iterable[str]) -> str:
        return ", ".join(dict.fromkeys(filter(None, values)))

    first, measured = cells[0], [each for each in cells if each.test.is_measurement]
    differing = _differing(cells)
    shared = settings_text(
        {k: v for k, v in first.cell.essential_settings.items() if k not in differing}
    )
    links = listed(each.cell.link for each in measured)
    title = listed(
        (first.cell.test, shared, links) if measured else ["Interop", first.run.imported_from]
    )
    counts = sorted({len(each.cell.samples) for each in measured} - {0})
    marks = listed(mark for each in cells for mark in each.marks if mark not in _PLAIN_MARKS)
    sentences = (
        title,
        listed(each.machine for each in measured),
        counts
        and f"Samples for each cell: {' to '.join(map(str, sorted({counts[0], counts[-1]})))}",
        reading,
        marks and f"{_DOUBT} marks a figure that is in doubt: {marks}",
        measured and len({id(each.run) for each in cells}) > 1 and "They come from separate runs",
    )
    return Panel(content, title, ". ".join(s for s in sentences if isinstance(s, str) and s) + ".")


def _grouped(cells: Iterable[Shown], key_of: Callable[[Shown], Hashable]) -> list[list[Shown]]:
    groups = defaultdict(list)
    for each in cells:
        groups[key_of(each)].append(each)
    return [*groups.values()]


def _metric(shown: Shown, name: str) -> Metric:
    known = (*shown.test.metrics, *OF_SHAPED_LINK, *COST_METRICS.values())
    absent = Metric(name=name, label=name, unit="")
    return next((each for each in known if each.name == name), absent) if name else shown.headline


def _footing(shown: Shown) -> Hashable:
    return shown.cell.test, shown.profile, shown.cell.link, shown.machine


def _names(shown: Shown) -> tuple[str, str]:
    return shown.cell.server, shown.cell.client


def _images(shown: Shown) -> list[str]:
    return [shown.stack(role).image_id for role in ROLES]


def _pair(shown: Shown) -> str:
    return " \N{RIGHTWARDS ARROW} ".join(dict.fromkeys(_names(shown)))


def _differing(cells: Sequence[Shown]) -> list[str]:
    settings = [each.cell.essential_settings for each in cells]
    keys = dict.fromkeys(key for own in settings for key in own)
    return [key for key in keys if len({own.get(key) for own in settings}) > 1]


def _among(shown: Shown, keys: Iterable[str]) -> str:
    settings = shown.cell.settings
    return settings_text({key: settings[key] for key in keys if key in settings}) or "defaults"


def _label(shown: Shown, group: Sequence[Shown]) -> str:
    keys = _differing(group)
    return f"{_pair(shown)}, {_among(shown, keys)}" if keys else _pair(shown)


def _label_with_link(shown: Shown, group: Sequence[Shown], omitted: str = "") -> str:
    own = shown.cell.essential_settings
    settings = settings_text({k: own[k] for k in _differing(group) if k in own and k != omitted})
    places = {each.cell.link for each in group}, {each.profile for each in group}
    place = shown.cell.link if len(places[0]) == len(places[1]) else shown.profile
    return ", ".join(filter(None, (_pair(shown), settings, place * (len(places[1]) > 1))))


def _is_doubted(shown: Shown) -> bool:
    return not _PLAIN_MARKS.issuperset(shown.marks)


def _in_a_sentence(label: str) -> str:
    return label[0].lower() + label[1:] if label[1:2].islower() else label
