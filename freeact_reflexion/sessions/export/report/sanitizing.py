"""What a report keeps of the HTML and SVG that the sandbox wrote. The page's content policy is a second guard."""

import base64
import re

import css_inline
import turbohtml
from turbohtml.clean import DEFAULT_CSS_PROPERTIES, OnDisallowed, Policy, sanitize


def inert_html(markup: str) -> str:
    """Text, tables and embedded pictures, with their colours. Nothing in it can restyle the page around it."""
    document = _with_styles_inline(markup)
    for image in document.select("img"):
        if not re.match(r"\s*data:image/(png|jpeg|gif|webp);", image.attr("src") or ""):
            image.replace_with(turbohtml.Text(image.attr("alt") or ""))
    for svg in document.select("svg:not(svg svg)"):
        svg.replace_with(turbohtml.Element("img", {"src": _as_url(svg), "alt": "Drawing"}))
    return sanitize(document, _HTML).strip()


def inert_svg(markup: str) -> str:
    """A `data:` URL for an <img>, or nothing if there is no drawing."""
    svg = _with_styles_inline(markup).select_one("svg")
    return "" if svg is None else _as_url(svg)


def _as_url(svg: turbohtml.Element) -> str:
    """An <img> runs no script, but a reader may open the picture by itself. So it is cleaned too."""
    return "data:image/svg+xml;base64," + base64.b64encode(sanitize(svg.html, _SVG).encode()).decode()


def _with_styles_inline(markup: str) -> turbohtml.Document:
    """It is parsed first by turbohtml, which limits the depth of nesting."""
    return turbohtml.parse(css_inline.inline(turbohtml.parse(markup).html, load_remote_stylesheets=False))


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_HTML = Policy(
    tags=_words("""
        abbr b blockquote br caption code col colgroup dd del div dl dt em figcaption figure h1 h2 h3 h4 h5 h6 hr i img
        ins kbd li mark ol p pre s small span strong sub sup table tbody td tfoot th thead tr u ul
    """),
    attributes={"*": _words("style colspan rowspan start"), "img": _words("src alt width")},
    url_schemes=_words("data"),
    allow_relative_urls=False,
    on_disallowed_tag=OnDisallowed.STRIP,
    remove_with_content=_words("button canvas head iframe noscript object script select style template textarea title"),
    css_properties=DEFAULT_CSS_PROPERTIES
    | _words("background border border-bottom border-left border-right border-top border-radius padding visibility"),
    # It names an address without url(), so the check of schemes does not see it.
    attribute_predicate=lambda tag, name, value: "image-set" not in value.lower(),
)
_SVG = Policy(
    tags=_words("""
        a circle clipPath defs ellipse g image line linearGradient marker mask path pattern polygon polyline
        radialGradient rect stop svg switch symbol text textPath title tspan use
    """),
    attributes={"*": _words("*")},
    url_schemes=_words("data"),
    allow_relative_urls=False,
    allow_fragment_urls=True,
    on_disallowed_tag=OnDisallowed.REMOVE,
    css_properties=DEFAULT_CSS_PROPERTIES
    | _words("""
        clip-path dominant-baseline marker-end marker-start opacity stop-color stop-opacity stroke-dasharray
        stroke-dashoffset text-anchor transform visibility
    """),
    xml=True,
)
