"""Sets libraries up for a long-lived kernel whose output a model reads, each when an action imports it."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Callable
from typing import Any

from . import display, fonts, own_modules

MAX_COLUMNS = 200
# Each row keeps to one line. If rows were wrapped, cutting the output to its limit would take whole columns.
PANDAS_OPTIONS = {"display.max_columns": MAX_COLUMNS, "display.expand_frame_repr": False}


def _pandas(pandas: Any) -> None:
    for option, value in PANDAS_OPTIONS.items():
        pandas.set_option(option, value)
    # With python-calamine beside it, pandas 3.1 warns at every workbook that its default engine will change.
    if importlib.util.find_spec("openpyxl"):
        pandas.set_option("io.excel.xlsx.reader", "openpyxl")


def _polars(polars: Any) -> None:
    os.environ.setdefault("POLARS_FMT_MAX_COLS", str(MAX_COLUMNS))
    os.environ.setdefault("POLARS_TABLE_WIDTH", "10000")


def _plotly_renderers(module: Any) -> None:
    from . import plotly_figures

    plotly_figures.register(module.renderers)


def _unless_as_first_release(set_up: Callable[[Any], None]) -> Callable[[Any], None]:
    return lambda module: None if display.as_first_release else set_up(module)


HOOKS = {
    "pandas": _unless_as_first_release(_pandas),
    "polars": _unless_as_first_release(_polars),
    fonts.TEXT_MODULE: _unless_as_first_release(lambda module: fonts.add_fallback()),
    "plotly.io._renderers": _unless_as_first_release(_plotly_renderers),
    "pytest": own_modules.forget_tests_after_each_run,
}
