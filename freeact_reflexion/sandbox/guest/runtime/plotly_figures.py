"""Shows a plotly figure as a page for the user, and as its titles and data for the model."""

from __future__ import annotations

import base64
from collections.abc import Iterator
from typing import Any

from plotly.io.base_renderers import ExternalRenderer

from . import display

MAX_TRACES = 20
MAX_VALUES = 24
MAX_VALUE = 40

_IMAGE_RENDERERS = ("png", "jpeg", "jpg", "svg", "pdf")
_DATA = ("x", "y", "z", "labels", "values", "value", "locations", "lat", "lon", "r", "theta", "open", "close")


class PageRenderer(ExternalRenderer):  # type: ignore[misc]
    def render(self, figure: dict[str, Any]) -> None:
        from plotly.io import to_html

        # The page holds plotly's script, so it opens without a network.
        display.save(".html", to_html(figure, include_plotlyjs=True, validate=False, auto_play=False))
        print(*_describe(figure), sep="\n")


def register(renderers: Any) -> None:
    """It takes the place of those for browsers and notebooks, since there is neither."""
    for name in [name for name in renderers if name not in _IMAGE_RENDERERS]:
        renderers[name] = PageRenderer()
    renderers.default = "browser"


def _describe(figure: dict[str, Any]) -> Iterator[str]:
    layout, traces = figure.get("layout", {}), figure.get("data", [])
    yield f"Plotly figure: {_title(layout) or 'no title'}"
    for axis in ("x", "y"):
        if title := _title(layout.get(f"{axis}axis", {})):
            yield f"{axis} axis: {title}"
    for trace in traces[:MAX_TRACES]:
        name = f" {trace['name']!r}" if trace.get("name") else ""
        data = "; ".join(f"{key} = {_values(trace[key])}" for key in _DATA if trace.get(key) is not None)
        yield f"{trace.get('type', 'scatter')}{name}: {data}".removesuffix(": ")
    if len(traces) > MAX_TRACES:
        yield f"... and {len(traces) - MAX_TRACES} more traces"


def _title(part: dict[str, Any]) -> str:
    title = part.get("title") or ""
    return str(title.get("text") or "" if isinstance(title, dict) else title)


def _values(values: Any) -> str:
    if isinstance(values, dict) and "bdata" in values:  # How plotly packs an array of numbers.
        import numpy

        values = numpy.frombuffer(base64.b64decode(values["bdata"]), values["dtype"])
    if isinstance(values, (str, dict)) or not hasattr(values, "__len__"):
        return str(values)[:MAX_VALUE]
    if len(values) <= MAX_VALUES:
        return f"[{', '.join(map(_value, values))}]"
    return f"[{', '.join(map(_value, values[:5]))}, ..., {_value(values[-1])}] ({len(values):,} values)"


def _value(value: Any) -> str:
    text = str(value)
    return text if len(text) <= MAX_VALUE else f"{text[:MAX_VALUE]}..."
