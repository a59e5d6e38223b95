"""Draws a plotly chart again as a still picture, from the data in its page. A report runs no script.

Only charts that come out the same are drawn. For any other this raises ValueError, since a wrong chart misleads.
"""

import base64
import io
import json
import re
import warnings
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

MAX_TRACES = 40
MAX_BARS = 2_000
MAX_CATEGORIES = 200
# With more points than this, marks are drawn as pixels.
MAX_VECTOR_POINTS = 2_000

_CALL = re.compile(r'Plotly\.newPlot\(\s*"[^"]*",\s*(?=\[)')
_DATE = re.compile(r"\d{4}-(0[1-9]|1[0-2])(-\d\d([T ][\d:.]+)?)?")
_NOT_DRAWN_IN_TRACES = ("stackgroup", "fill", "base", "error_x", "error_y", "width")
_NOT_DRAWN_IN_LAYOUT = ("barnorm", "shapes", "annotations", "sliders", "updatemenus", "xaxis2", "yaxis2", "coloraxis")
# The browser sets the text, in fonts that have every script.
_SETTINGS: Any = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 12),
}
_NOT_DRAWN = "only a simple line, scatter, bar or pie chart of plotly's can be drawn without scripts"


def as_svg(page: str) -> str:
    try:
        (call,) = _CALL.finditer(page)
        traces, end = json.JSONDecoder().raw_decode(page, call.end())
        layout, _ = json.JSONDecoder().raw_decode(page, page.index("{", end))
        with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings(action="ignore"):
            figure, svg = Figure(figsize=(8, 4.2), layout="constrained"), io.StringIO()
            _draw(figure.subplots(), traces, layout)
            figure.savefig(svg, format="svg", dpi=150)
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError):
        raise ValueError(_NOT_DRAWN) from None
    return svg.getvalue()


def _draw(axes: Axes, traces: list[Any], layout: Any) -> None:
    kinds = {trace.get("type", "scatter").removesuffix("gl") for trace in traces}
    extras = [trace.get(key) for trace in traces for key in _NOT_DRAWN_IN_TRACES]
    _require(0 < len(traces) <= MAX_TRACES and not any([*extras, *map(layout.get, _NOT_DRAWN_IN_LAYOUT)]))
    _require(all(trace.get("visible", True) is True for trace in traces))
    axes.set_title(_title(layout), loc="left", fontsize=12)
    if kinds == {"pie"} and len(traces) == 1:
        _draw_pie(axes, traces[0])
        return
    _require(kinds <= {"scatter", "bar"})
    for name in ("x", "y"):
        _set_up_axis(axes, name, layout.get(f"{name}axis", {}))
    _draw_bars(axes, [trace for trace in traces if trace.get("type") == "bar"], layout.get("barmode", "group"))
    for trace in traces:
        if trace.get("type") != "bar":
            _draw_points(axes, trace)
    if len(axes.get_xticks()) > 6 and axes.xaxis.have_units():
        axes.figure.autofmt_xdate()
    if len(traces) > 1 and any(trace.get("name") for trace in traces):
        axes.legend(title=_title(layout.get("legend", {})), frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def _set_up_axis(axes: Axes, name: str, settings: Any) -> None:
    _require(settings.get("type", "linear") in ("linear", "log", "date"))
    _require(settings.get("categoryorder", "trace") in ("trace", "array") and "ticktext" not in settings)
    axis: Any = axes.xaxis if name == "x" else axes.yaxis
    axis.set_label_text(_title(settings))
    axes.spines[["top", "right"]].set_visible(False)
    is_log = settings.get("type") == "log"
    if is_log:
        axes.set(**{f"{name}scale": "log"})
    if "categoryarray" in settings:
        axis.update_units(_array(settings["categoryarray"]))
    if limits := settings.get("range"):
        axes.set(**{f"{name}lim": 10.0 ** _array(limits) if is_log else _array(limits)})
    if settings.get("autorange") == "reversed":
        axis.set_inverted(True)


def _draw_points(axes: Axes, trace: Any) -> None:
    y, line = _array(trace["y"]), trace.get("line", {})
    x = _array(trace["x"]) if "x" in trace else np.arange(len(y))
    mode = trace.get("mode", "lines+markers" if len(y) < 20 else "lines")
    _require(line.get("shape", "linear") == "linear" and np.isscalar(trace.get("marker", {}).get("size", 0)))
    _require("lines" in mode or "markers" in mode)
    axes.plot(
        x,
        y,
        linestyle=("-" if line.get("dash", "solid") == "solid" else "--") if "lines" in mode else "",
        marker="o" if "markers" in mode else "",
        markersize=4,
        color=_colour(line if "color" in line else trace.get("marker", {})),
        label=trace.get("name"),
        rasterized=len(y) > MAX_VECTOR_POINTS,
    )


def _draw_bars(axes: Axes, traces: list[Any], mode: str) -> None:
    """Bars at one place are stacked: those of all traces, or with the mode "group" those of each."""
    _require(mode in ("group", "stack", "relative"))
    ends: dict[Any, float] = {}
    lying = [trace.get("orientation") == "h" for trace in traces]
    _require(len(set(lying)) <= 1)
    axis: Any = axes.yaxis if any(lying) else axes.xaxis
    place, size = ("y", "x") if any(lying) else ("x", "y")
    for trace in traces:
        axis.update_units(_array(trace[place]))
    places = [np.asarray(axis.convert_units(_array(trace[place])), np.float64) for trace in traces]
    _require(sum(map(len, places)) <= MAX_BARS)
    gaps = np.diff(np.unique(np.concatenate([[], *places])))
    slots = len(traces) if mode == "group" else 1
    for number, (trace, positions) in enumerate(zip(traces, places, strict=True)):
        width, slot = 0.8 * min(gaps, default=1) / slots, number % slots
        sizes, starts = np.nan_to_num(_array(trace[size]).astype(float)), []
        for position, value in zip(positions, sizes, strict=True):
            _require(mode != "group" or (slot, position, False) not in ends)
            key = (slot, position, mode == "relative" and value < 0)
            starts.append(ends.get(key, 0.0))
            ends[key] = starts[-1] + value
        centres = positions + (slot - (slots - 1) / 2) * width
        draw: Any = axes.barh if any(lying) else axes.bar
        draw(centres, sizes, width, starts, color=_colour(trace.get("marker", {})), label=trace.get("name"))


def _draw_pie(axes: Axes, trace: Any) -> None:
    labels, totals = _array(trace["labels"]), dict[str, float]()
    for label, value in zip(labels, _array(trace.get("values", [1] * len(labels))), strict=True):
        totals[str(label)] = totals.get(str(label), 0) + value
    _require(len(totals) <= MAX_CATEGORIES)
    names = sorted(totals, key=lambda name: -totals[name])
    axes.pie([totals[name] for name in names], labels=names, autopct="%.1f%%", startangle=90, counterclock=False)


def _array(values: Any) -> Any:
    """As plotly reads them: packed numbers, dates, numbers, or else categories."""
    if isinstance(values, dict):
        _require("shape" not in values and re.fullmatch("[iuf][1248]", values["dtype"]))
        return np.frombuffer(base64.b64decode(values["bdata"]), values["dtype"]).astype(float)
    _require(isinstance(values, list) and not any(isinstance(value, list | dict) for value in values))
    if all(isinstance(value, str) and _DATE.fullmatch(value) for value in values):
        return np.array(values, "datetime64[ms]")
    if not any(isinstance(value, str | bool) for value in values):
        return np.array(values, float)
    _require(None not in values and len(set(values)) <= MAX_CATEGORIES)
    return np.array(values, str)


def _colour(part: Any) -> Any:
    """plotly and matplotlib both know names and hexadecimal colours. Any other is left to matplotlib's cycle."""
    colour = part.get("color", "")
    _require(isinstance(colour, str))
    return colour if matplotlib.colors.is_color_like(colour) else None


def _title(part: Any) -> str:
    title = part.get("title") or ""
    return re.sub(r"</?[a-z]+>", "", (title if isinstance(title, str) else title.get("text", "")).replace("<br>", "\n"))


def _require(condition: object) -> None:
    if not condition:
        raise ValueError
