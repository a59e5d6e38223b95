import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from freeact_reflexion import InputError
from freeact_reflexion.common import jsonc
from freeact_reflexion.tools.mcp_config import read_servers, variables_in

VS_CODE = """\
// For the café's project
{
\t"inputs": [{"type": "promptString", "id": "docs-key", "password": true}],
\t"servers": {
\t\t/* "old": {"command": "gone"}, */
\t\t"shop": {
\t\t\t"type": "stdio",
\t\t\t"command": "${workspaceFolder}${/}shop",
\t\t\t"args": ["--port", 80, "${userHome}", "a/*b*/,]", "${env:ABSENT:-none}",], // "why"
\t\t\t"env": {"TOKEN": "${env:SHOP_TOKEN}", "DEBUG": true, "UNSET": null},
\t\t},
\t\t"docs": {"url": "https://docs.example//mcp", "headers": {"Authorization": "Bearer ${input:docs-key}"}},
\t},
}
"""
TRICKY = st.text('"\\/*,]} \na', max_size=6)
VALUES = st.recursive(
    st.none() | st.integers() | TRICKY, lambda inner: st.lists(inner) | st.dictionaries(TRICKY, inner), max_leaves=8
)


def servers_of(text):
    Path("mcp.json").write_text(text)
    return read_servers(Path("mcp.json").absolute())


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_file_as_vs_code_saves_it(here, monkeypatch, encoding, newline):
    monkeypatch.setenv("SHOP_TOKEN", "first-secret")
    (here / ".env").write_text("DOCS_KEY=second-secret")
    (path := here / "project/.vscode/mcp.json").parent.mkdir(parents=True)
    path.write_text(VS_CODE, encoding, newline=newline)
    shop, docs = read_servers(path)
    assert shop.command == str(here / "project/shop")
    assert shop.args == ["--port", "80", str(Path.home()), "a/*b*/,]", "none"]
    assert shop.env == {"TOKEN": "first-secret", "DEBUG": "true"}
    assert (docs.url, docs.headers) == ("https://docs.example//mcp", {"Authorization": "Bearer second-secret"})
    assert variables_in(VS_CODE) >= {"SHOP_TOKEN", "DOCS_KEY", "ABSENT"}


@pytest.mark.parametrize(
    "whole",
    [
        {"mcpServers": {"a": {"url": "http://a"}, "off": {"disabled": True}}},
        {"mcpServers": {"a": {"serverUrl": "http://a", "description": "Costs ${PRICE}."}}},
        {"mcpServers": {"a": {"httpUrl": "http://a"}}, "servers": {}},
        {"editor.fontSize": 12, "mcp": {"servers": {"a": {"url": "http://a"}}}},
        {"context_servers": {"a": {"url": "http://a"}, "off": {"enabled": False}}},
    ],
)
def test_other_editors_spellings(whole):
    assert [(server.name, server.url) for server in servers_of(json.dumps(whole))] == [("a", "http://a")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("// Nothing yet.", "not JSON: it is empty"),
        ("```json\n{}\n```", "starts with '`'"),
        ("{", "not JSON"),
        ('/* one\ntwo */ {"servers": {,}}', "line 2, column 21"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        ("{}", "mcpServers"),
        ('{"servers": []}', "mcpServers"),
        ('{"mcpServers": {"a": {}}}', "either"),
        ('{"servers": {"a": {"command": "a", "args": "b"}}}', "a in .* has a wrong args"),
        ('{"servers": {"a": {"url": "localhost:80"}}}', "must start with http"),
        ('{"servers": {"a": {"command": "${env:ABSENT}"}}}', "needs ABSENT"),
        ('{"servers": {"a": {"command": "${input:my-tool}"}}}', "needs MY_TOOL for"),
        ('{"servers": {"a": {"command": "${config:python.path}"}}}', "only an editor"),
    ],
)
def test_a_wrong_file_names_its_fault(text, cause):
    with pytest.raises(InputError, match=cause):
        servers_of(text)


@given(VALUES, TRICKY)
def test_comments_and_last_commas_change_nothing(value, remark):
    lines = json.dumps(value, indent=1).split("\n")
    comment = f" /* {remark.replace('*/', '')} */ // {remark.replace(chr(10), '')}"
    closes_next = [line.strip()[0] in "]}" for line in lines[1:]] + [False]
    text = "\n".join(line + "," * closes + comment for line, closes in zip(lines, closes_next, strict=True))
    assert jsonc.loads(text) == value


@given(st.dictionaries(st.sampled_from(["command", "url", "args", "env", "headers", "cwd", "type"]), VALUES))
def test_any_entry_is_a_server_or_a_problem_of_its_own(entry):
    good, other = servers_of(json.dumps({"servers": {"good": {"command": "a"}, "other": entry}}))
    assert not good.problem
    assert bool(other.problem) != bool(other.command or other.url)
