import ast
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support import shared_data

from freeact_reflexion.events import TextChunk, ThinkingChunk
from freeact_reflexion.models.parsing import ReplyParser

F = "```"
PIECES = [F, f"{F}python", f"{F}py no-run", f"{F}json", "````", "~~~", "<think>", "</think>", "\n", "\r\n", "\r"]
PIECES += ['"""', "'", "#", " ", "  ", "- ", "1. ", "x = 1", "prose", "`", "<", "\\", "é"]


def parse(*chunks):
    parser = ReplyParser()
    events = [event for chunk in chunks for event in parser.feed(chunk)]
    last, parsed = parser.close()
    streamed = ["".join(e.text for e in events + last if type(e) is kind) for kind in (TextChunk, ThinkingChunk)]
    return parsed, *streamed


@settings(max_examples=2000)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.data())
def test_chunking_changes_nothing(reply, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(reply)), max_size=6)))
    chunks = [reply[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    assert parse(*chunks) == parse(reply) == parse(*reply)


@pytest.mark.parametrize("tag", ["py", "Python", " python", "python3", "tool_code"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("indent", ["", "   "])
def test_every_tag_variant_runs(tag, newline, indent):
    lines = ["1. Run this:", *(indent + line for line in (F + tag, "if 1:", "    print(6*7)", F))]
    assert parse(newline.join(lines))[0].code == "if 1:\n    print(6*7)"


def test_a_fence_inside_a_string_does_not_close_the_block():
    source = f'doc = """\n{F}sh\nls\n{F}\n"""\nprint(len(doc))'
    parsed = parse(f"{F}python\n{source}\n{F}\n\n{F}python\nprint(2)\n{F}")[0]
    assert (parsed.code, parsed.dropped_more) == (source, True)


@pytest.mark.parametrize("opening", ["<think>", ""])
def test_a_draft_in_thinking_never_runs(opening):
    reply = f'{opening}{F}python\nprint("draft")\n{F}</think>\n{F}python\nprint("<think>")\n{F}'
    assert parse(reply)[0].code == 'print("<think>")'


def test_an_unclosed_block_runs_only_if_it_compiles():
    assert parse(f"{F}python\ntotal = 1")[0].code == "total = 1"
    broken = parse(f"{F}python\ntotal = (1")[0]
    assert (broken.code, broken.broken) == (None, True)


@pytest.mark.parametrize("tag", ["python no-run", "json", "", "bash"])
def test_code_that_is_only_shown_stays_prose(tag):
    reply = f"Like so:\n{F}{tag}\nshutil.rmtree('scratch')\n{F}"
    parsed = parse(reply)[0]
    assert (parsed.code, parsed.text) == (None, reply)


def test_real_replies_are_read_as_a_markdown_parser_reads_them():
    path = shared_data("fenced-replies.jsonl")
    replies = [json.loads(line)["output"].partition("EXECUTE CODE!")[0] for line in path.read_text().splitlines()]
    ours = [parse(reply)[0].code for reply in replies]
    for reply, found in zip(replies, ours, strict=True):
        blocks = [t.content for t in MarkdownIt().parse(reply) if t.type == "fence" and t.info.strip() == "python"]
        assert found == (blocks[0].strip("\n").rstrip() if blocks else None)
    assert len(ours) == 451
    assert sum(bool(code and ast.parse(code)) for code in ours) == 426
