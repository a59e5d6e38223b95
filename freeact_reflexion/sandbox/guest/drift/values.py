"""Compares the values of a column that the code uses: their type, gaps, scale, and how they are written."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from ..profiling.columns import Json
from .code_use import CodeUse
from .labels import listed

# Numbers have changed their unit if they have moved by this factor. Few or widely spread ones need a larger one.
MIN_FACTOR = 5
MAX_FACTOR = 50
STANDARD_ERRORS = 3
MIN_EMPTY_RISE = 0.15

_CONVERSIONS = {
    "miles and kilometres": 1.609,
    "kilograms and pounds": 2.205,
    "inches and centimetres": 2.54,
    "metres and feet": 3.281,
    "gallons and litres": 3.785,
}
_KINDS = {"number": "numbers", "date": "dates", "text": "text"}
_ID = re.compile(r"(^|[\W_])(?i:id|no|nr|key|code|number|num|zip|sku|uuid|ref)\W*$|[a-z](Id|ID|No)$|#$")


def is_id(name: str) -> bool:
    return bool(_ID.search(name))


def value_changes(then: Json, now: Json, rows: tuple[int, int], use: CodeUse) -> Iterator[str]:
    """`rows` counts those of the table, then and now."""
    yield from _gaps(then, now, *rows)
    if not (then["filled"] and now["filled"]):
        return
    kind = then["type"]
    if kind != now["type"] and (now["type"] not in then["kinds"] or kind not in now["kinds"]):
        examples = listed(now.get("labels", ()), 2) if now["type"] == "text" else ""
        yield f"held {_KINDS[kind]}, and now holds {_KINDS[now['type']]}{f' such as {examples}' if examples else ''}"
    elif kind == now["type"] != "text":
        if now.get("others") and len(then["kinds"]) == 1:
            yield f"held only {_KINDS[kind]}, and now also holds {listed(now['others'])}"
        yield from _dates(then, now, use) if kind == "date" else _numbers(then, now, use)


def _gaps(then: Json, now: Json, before: int, after: int) -> Iterator[str]:
    if not (before and after and then["filled"]):
        return
    old, new = 1 - then["filled"] / before, 1 - now["filled"] / after
    share = (old * before + new * after) / (before + after)
    chance = (STANDARD_ERRORS if old else 2) * math.sqrt(share * (1 - share) * (1 / before + 1 / after))
    mostly_gone = not old and new >= 0.5 and after - now["filled"] > 1
    if new - old > max(MIN_EMPTY_RISE + 1.5 * old, chance) or mostly_gone or (new == 1 and old < 0.5):
        yield f"was empty in {old:.0%} of the rows, and now is in {new:.0%}"


def _dates(then: Json, now: Json, use: CodeUse) -> Iterator[str]:
    def unordered(style: str) -> str:
        return re.sub(r"^(DD|MM)(\W)(DD|MM)(?=\W)", r"??\2??", style)

    def fits(style: str) -> bool:
        alike = [old for old in then["formats"] if unordered(old) == unordered(style)]
        if not alike or unordered(style) == style:
            return bool(alike)
        # Where the old dates left the order open, it is what the code states, or else pandas' month first.
        orders = {"MM" if "to_datetime" in use.calls else style[:2]} if "??" in alike[0] else {old[:2] for old in alike}
        return style[:2] in ({use.date_order} if use.date_order and len(orders) == 1 else orders)

    if new := [style for style in now["formats"] if not fits(style)]:
        old = " and ".join(then["formats"]).replace("??", "NN")
        yield f"had dates written as {old}, and now has {' and '.join(new).replace('??', 'NN')}"


def _numbers(then: Json, now: Json, use: CodeUse) -> Iterator[str]:
    harmless = set() if "a decimal comma" in then["styles"] else {"a decimal point"}
    harmless |= {"a thousands separator"} if "thousands" in use.calls else set()
    if (styles := [s for s in now["styles"] if s not in {*then["styles"], *harmless}]) and not use.any_layout:
        old = f"numbers with {' and '.join(then['styles'])}" if then["styles"] else "plain numbers"
        yield f"had {old}, and now has numbers with {' and '.join(styles)}"
    if set(now["units"]) - set(then["units"]) or ("%" in then["units"] and not now["units"]):
        old, new = (f"in {listed(column['units'])}" if column["units"] else "with no unit" for column in (then, now))
        yield f"had numbers {old}, and now has numbers {new}"
    if then["as_text"] == 0 and now["as_text"] and not use.any_layout:
        yield "held numbers, and now holds numbers stored as text"
    if is_id(then["name"]) or not (then["scale"] and now["scale"]):
        return
    far = 10 * max(then["scale"][2], now["scale"][2])
    if marks := [n for n in now["placeholders"] if n not in then["placeholders"] and (abs(n) > far or n < 0)]:
        yield f"had no {marks[0]:g}, and now has it, as if for a missing value"
        return
    old, new = (column["negative"] / column["nonzero"] for column in (then, now))
    if abs(new - old) > 0.9:
        yield f"was negative in {old:.0%} of the rows, and now is in {new:.0%}"
    yield from _scale(then, now)


def _scale(then: Json, now: Json) -> Iterator[str]:
    low, middle, high = (math.log(new / old) for old, new in zip(then["scale"], now["scale"], strict=True))
    # The spread of the logarithms, from the tenth and the ninetieth percentile. A few rows understate it.
    spread = max(math.log(then["scale"][2] / then["scale"][0]) / 2.56, 1 / math.sqrt(then["nonzero"]))
    chance = STANDARD_ERRORS * spread * math.sqrt(1 / then["nonzero"] + 1 / now["nonzero"])
    limit = min(math.log(MIN_FACTOR) + chance, math.log(MAX_FACTOR))
    if now["whole"] and not then["whole"] and middle > 0:  # As when dollars become cents.
        limit = min(limit, math.log(4 * MIN_FACTOR))
    old, new = (f"{column['scale'][1]:,.10g}" for column in (then, now))
    if abs(middle) > limit and min(low * middle, high * middle) > 0:
        times = f"{math.exp(abs(middle)):,.0f} times {'larger' if middle > 0 else 'smaller'}"
        yield f"had values around {old}, and now has values around {new}, about {times}. Its unit may have changed"
    elif then["nonzero"] >= 20 and (units := _conversion(low, middle, high, chance)):
        yield f"had values around {old}, and now has values around {new}, as if changed between {units}"
    elif max(high, -low) > limit + math.log(3) and min(then["nonzero"], now["nonzero"]) >= 10:
        old, new = ("{:,.10g} to {:,.10g}".format(*column["scale"][::2]) for column in (then, now))
        yield f"had most values from {old}, and now has them from {new}. Some rows may be in another unit"


def _conversion(low: float, middle: float, high: float, chance: float) -> str:
    """Growth can double a column too. So a small factor counts only if it is a unit's, and moves all values alike."""
    if abs(middle) < max(chance, 0.1) or max(abs(low - middle), abs(high - middle)) > 0.2:
        return ""
    return next((units for units, size in _CONVERSIONS.items() if abs(abs(middle) - math.log(size)) < 0.05), "")
