"""Exports to be read: Markdown, and one HTML page that needs no other file."""

from html import escape

from ...common.text import fenced, paragraphs, visible
from .markdown import inert
from .transcript import Part, Transcript

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 56rem; margin: 2rem auto; padding: 0 1rem }
:root { color-scheme: light dark }
h2, p { white-space: pre-wrap } h2 { font-size: 1.15rem; margin-top: 2.5rem } img { max-width: 100% }
pre { padding: .6rem .8rem; overflow-x: auto; background: #8882; margin: .5rem 0 0 }
pre.output { background: none; border-left: 3px solid #8886; margin: 0 } pre.failed { border-color: #d33 }
.remark, .undone { opacity: .6 }
"""
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def as_markdown(transcript: Transcript) -> str:
    blocks = [f"# Session {transcript.id}"]
    for number, chapter in enumerate(transcript.chapters, 1):
        blocks += [f"## Turn {number}{' (undone)' * chapter.undone}", _quoted(chapter.task)]
        for part in chapter.parts:
            if step := part.step:
                blocks += [fenced(step.code), step.result.text and fenced(step.result.text, "text")]
                blocks += [f"![plot](data:image/png;base64,{image})" for image in transcript.images(step)]
            else:
                blocks.append(_quoted(part.text) if part.is_remark else inert(part.text))
    return visible(paragraphs(*blocks)) + "\n"


def as_html(transcript: Transcript) -> str:
    title = escape(f"Session {transcript.id}")
    lines = [
        '<!doctype html><html><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
        f"<title>{title}</title><style>{_STYLE}</style><body><h1>{title}</h1>",
    ]
    for chapter in transcript.chapters:
        lines.append(f"<h2>{escape(chapter.task)}{' <em>(undone)</em>' * chapter.undone}</h2>")
        lines += [_html_part(part, transcript) for part in chapter.parts]
    return visible("\n".join([*lines, "</body></html>\n"]))


def _html_part(part: Part, transcript: Transcript) -> str:
    if not (step := part.step):
        return f'<p class="{"remark" * part.is_remark}">{escape(part.text)}</p>'
    failed = " failed" * (step.result.status != "ok")
    output = step.result.text and f'<pre class="output{failed}">{escape(step.result.text)}</pre>'
    images = "".join(f'<img alt="plot" src="data:image/png;base64,{image}">' for image in transcript.images(step))
    return f'<div class="{"undone" * (not part.stands)}"><pre>{escape(step.code)}</pre>{output}{images}</div>'


def _quoted(text: str) -> str:
    return "> " + inert(text).replace("\n", "\n> ")
