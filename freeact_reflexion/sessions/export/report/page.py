"""Puts a report together: each question, what the work showed, and the answer."""

import re
from dataclasses import dataclass
from html import escape
from pathlib import Path, PurePosixPath

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from ....common.text import counted, one_line, visible
from ....errors import InputError
from ....events import Response, Step
from ....storage.workspace import Workspace
from ...log import SessionLog
from ..pages import POLICY
from .figures import PICTURES, Figures
from .paths import path_remover
from .prose import render_markdown
from .selection import Section, printed_by, select_sections
from .tables import frames_in, holds_table, printed, with_tables_laid_out

MAX_HEADING = 200
MAX_MARKDOWN = 100_000
MAX_HIGHLIGHTED = 20_000
MAX_SAVED_PICTURES = 20
MIN_CONTENTS = 4


@dataclass(frozen=True)
class Report:
    """`notes` tell its author what is not in it."""

    html: str
    notes: list[str]


def build_report(workspace: Workspace, log: SessionLog, title: str) -> Report:
    sections, left_out = select_sections(log)
    reasons = ", ".join(f"{count} {reason}" for reason, count in left_out.items())
    if not sections:
        raise InputError(f"The session has no answer to report{f' (its turns: {reasons})' * bool(reasons)}.")
    writer = _SectionWriter(workspace, log, sections)
    questions = [writer.tidy(section.question).strip() for section in sections]
    links = "".join(f'<li><a href="#q{n}">{escape(one_line(text, 120))}</a>' for n, text in enumerate(questions, 1))
    lines = [
        '<!doctype html>\n<html><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        '<meta name="referrer" content="no-referrer"><meta http-equiv="x-dns-prefetch-control" content="off">',
        f"<title>{escape(title)}</title>",
        f"<style>\n{Path(__file__).with_name('style.css').read_text('utf-8')}</style></head><body>",
        f"<header><h1>{escape(title)}</h1><p>{escape(log.header().time[:10])}</p></header>",
        f"<nav><ol>{links}</ol></nav>" * (len(sections) >= MIN_CONTENTS),
        *(
            f'<section id="q{number}">\n{_heading(question)}\n{writer.body(section)}\n</section>'
            for number, (question, section) in enumerate(zip(questions, sections, strict=True), 1)
        ),
        "</body></html>\n",
    ]
    notes = [f"Left out {counted(left_out.total(), 'turn')}: {reasons}."] if left_out else []
    return Report(visible("\n".join(lines)), [*notes, *writer.figures.problems])


class _SectionWriter:
    def __init__(self, workspace: Workspace, log: SessionLog, sections: list[Section]) -> None:
        written = (text for section in sections for text in (section.question, *(step.code for step in section.steps)))
        self.tidy = path_remover(workspace.root, log.workdir(), "\n".join(written))
        self.figures = Figures(workspace, log, self.tidy)

    def body(self, section: Section) -> str:
        saved = [name for name in section.response.files_changed if name.lower().endswith(PICTURES)]
        displayed = [name for name in saved if _was_displayed(name, section.steps)]
        embedded: list[str] = []

        def picture(address: str, label: str) -> str:
            name = address.removeprefix("sandbox:").removeprefix("file://").removeprefix("./")
            if name not in saved:
                return escape(label)
            if name in displayed:
                return ""
            embedded.append(name)
            return self.figures.saved(section, name, label)

        text = self.tidy(section.response.text)
        answer = render_markdown(text, picture) if len(text) <= MAX_MARKDOWN else _as_text(text)
        saves_plots = any(re.search(r"\b(savefig|write_image)\(", step.code) for step in section.steps)
        others = [name for name in saved if name not in (*embedded, *displayed) and (saves_plots or name in text)]
        if len(others) > MAX_SAVED_PICTURES:
            self.figures.problems.append(f"Of a turn's {len(others)} saved plots, {MAX_SAVED_PICTURES} are shown.")
        parts = [
            *self._work(section.steps),
            *(f"<figure>{self.figures.saved(section, name)}</figure>" for name in others[:MAX_SAVED_PICTURES]),
            f'<div class="answer">{with_tables_laid_out(answer)}</div>',
            _outcome(section.response),
        ]
        return "\n".join(parts)

    def _work(self, steps: list[Step]) -> list[str]:
        """Tables and plots are in view. Code, and any other output, is folded in front of them."""
        parts, folded = [], []
        for step in steps:
            output = self.tidy(printed_by(step))
            # Rich output is also printed as text, for the model, and is not to be seen twice.
            own = frames_in(output) if step.result.files else output
            is_table = holds_table(own)
            folded.append(_code(self.tidy(step.code)))
            if output and not (is_table and own == output):
                folded[-1] += f'<pre class="output">\n{escape(output)}</pre>'
            figures = filter(None, map(self.figures.displayed, (*step.result.images, *step.result.files)))
            shown = [printed(own)] if is_table else []
            shown += [f"<figure>{with_tables_laid_out(figure)}</figure>" for figure in figures]
            if shown or step is steps[-1]:
                label = "Code" if len(folded) == 1 else f"Code, {len(folded)} steps"
                parts += [f"<details><summary>{label}</summary>{''.join(folded)}</details>", *shown]
                folded = []
        return parts


def _was_displayed(name: str, steps: list[Step]) -> bool:
    """Whether a saved plot is already in view. The step that saves a plot displays it, unless it closes it first."""
    file = PurePosixPath(name).name
    naming = [step for step in steps if file in step.code]
    saving = [step for step in naming or steps if "savefig" in step.code]
    if not (saving and saving[-1].result.images):
        return False
    rest = saving[-1].code.partition(file if naming else "savefig")[2]
    ending = re.search(r"\b(show|display|close|clf)\(", rest)
    return not ending or ending[1] in ("show", "display")


def _heading(question: str) -> str:
    first, _, rest = question.partition("\n")
    if len(first) > MAX_HEADING:
        sentence = re.match(rf".{{1,{MAX_HEADING}}}?[.?!。](?=\s)", first)
        first, rest = (sentence[0], question[sentence.end() :]) if sentence else (one_line(first, 80), question)
    return f'<h2 dir="auto">{escape(first)}</h2>' + (_as_text(rest.strip()) if rest.strip() else "")


def _as_text(text: str) -> str:
    return f'<p class="text" dir="auto">{escape(text)}</p>'


def _code(code: str) -> str:
    html = highlight(code, PythonLexer(), HtmlFormatter(nowrap=True)) if len(code) < MAX_HIGHLIGHTED else escape(code)
    return f'<pre class="code">{html.rstrip()}</pre>'


def _outcome(response: Response) -> str:
    if response.status != "verified":
        return '<p class="outcome">Unverified</p>'
    by_user = response.verdict and response.verdict.by == "user"
    return f'<p class="outcome verified">Verified by {"the author" if by_user else "a check"}</p>'
