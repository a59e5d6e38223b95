"""Gives Matplotlib a font for Chinese, Japanese and Korean, for the characters that the chosen font lacks.

Every Python that an action starts imports a copy of this file, so it imports next to nothing until it is needed.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Whatever draws text imports this module first.
TEXT_MODULE = "matplotlib.text"

# Each of these covers all three languages.
_SYSTEM_FONTS = (
    "/usr/share/fonts/**/NotoSansCJK*-Regular.*",
    "/usr/share/fonts/**/wqy-*.ttc",
    "/System/Library/Fonts/Supplemental/Arial Unicode.ttf",
)
_PACKAGE = "noto_cjk_sans_otc"
_FIRST_CJK_CHARACTER = "\u2e80"


class FallbackFinder:
    """Finds no module, but adds the font when a program is about to draw text."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> None:
        if name == TEXT_MODULE:
            add_fallback()


def find() -> str | None:
    """By its file, since Matplotlib's index may be older than the font."""
    import glob
    import importlib.util

    patterns = list(_SYSTEM_FONTS)
    if (package := importlib.util.find_spec(_PACKAGE)) and package.origin:
        patterns.append(os.path.join(glob.escape(os.path.dirname(package.origin)), "*.ttc"))
    return next((path for pattern in patterns for path in sorted(glob.glob(pattern, recursive=True))), None)


def add_fallback() -> None:
    """The setting `font.family` would not do: a style, or seaborn's `set_theme`, overwrites it."""
    import contextlib
    import importlib

    if path := find():
        with contextlib.suppress(AttributeError, ImportError):  # Matplotlib has fallback from 3.6.
            font_manager = importlib.import_module("matplotlib.font_manager")
            _add_to_text(font_manager, path)
            _add_to_formulas(importlib.import_module("matplotlib._mathtext").UnicodeFonts, font_manager, path)


def _add_to_text(font_manager: Any, path: str) -> None:
    find_fonts = font_manager.FontManager._find_fonts_by_props
    fallback = font_manager.FontPath(path, 0) if hasattr(font_manager, "FontPath") else path

    def with_fallback(self: Any, prop: Any, fontext: str = "ttf", *args: Any, **kwargs: Any) -> list[Any]:
        fonts = find_fonts(self, prop, fontext, *args, **kwargs)
        return [*fonts, fallback] if fontext == "ttf" and fallback not in fonts else list(fonts)

    font_manager.FontManager._find_fonts_by_props = with_fallback


def _add_to_formulas(formula_fonts: Any, font_manager: Any, path: str) -> None:
    """A label with `$m^2$` anywhere in it is laid out as a formula, which has fonts of its own."""
    get_glyph = formula_fonts._get_glyph

    def with_fallback(self: Any, fontname: str, font_class: str, symbol: str) -> Any:
        if len(symbol) == 1 and symbol >= _FIRST_CJK_CHARACTER:
            font = font_manager.get_font(path)
            if font.get_char_index(ord(symbol)):
                return font, ord(symbol), False
        return get_glyph(self, fontname, font_class, symbol)

    formula_fonts._get_glyph = with_fallback
