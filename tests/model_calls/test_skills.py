"""A job that calls a model: saved with a test that needs none, and run next month with one."""

import json

from support import code, events_of, of_kind
from support.judging import Judging, item_in
from support.launching import cli
from support.provider import Say

from freeact_reflexion import events as e
from freeact_reflexion.models import reply_cache

JOB = """
import pandas as pd
from typing import Literal
comments = pd.read_csv("march.csv")
comments["topic"] = llm_map("Which topic is this about?", comments["text"], Literal["billing", "delivery"])
print(comments["topic"].value_counts().to_dict())
"""


def topic(item):
    return "billing" if "invoice" in item else "delivery"


def write_month(path, invoices):
    texts = [f"{path.stem}: {'invoice' if n < invoices else 'parcel'} {n} was wrong" for n in range(30)]
    path.write_text("id,text\n" + "".join(f"{n},{text}\n" for n, text in enumerate(texts)))


def judging_server(provider):
    flags = provider.play(Say())
    provider.answer = lambda body: provider.bodies.append(body) or Say(topic(item_in(body["messages"][-1]["content"])))
    return flags


async def test_a_job_is_saved_and_tested_without_a_call_and_then_run_with_a_model(agent, env, files, provider, kind):
    write_month(files / "march.csv", 20)
    model = Judging(topic)
    working = agent(code(JOB), "20 billing, 10 delivery.", others=lambda request: "", sub_model=model)
    events = await events_of(working.run("Count the comments in march.csv by topic.", check="grep 20"))
    (saved,) = of_kind(events, e.SkillSaved)
    assert saved.status == "verified"
    assert any("calls a model" in notice.text for notice in of_kind(events, e.Notice))
    assert len(model.requests) == 30

    (env.workspace_path / "cache" / reply_cache.FILE_NAME).unlink()
    checked = json.loads(cli("skills", "check", saved.name, "--sandbox", kind, "--json").stdout)
    assert [result["passed"] for result in checked] == [True, True]
    listed = json.loads(cli("skills", "list", "--json").stdout)
    assert [skill["name"] for skill in listed if skill["calls_model"]] == [saved.name]

    write_month(files / "april.csv", 18)
    command = ["skills", "run", saved.name, "april.csv", "--sandbox", kind]
    refused = cli(*command)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "calls a model. Name one with --model-name" in refused.stderr

    ran = cli(*command, *judging_server(provider), "--json")
    assert json.loads(ran.stdout)["value"] == {"billing": 18, "delivery": 12}
    assert json.loads(ran.stdout)["usage"]["input_tokens"] > 0
    assert "was made with judging" in ran.stderr
    assert len(provider.bodies) == 30

    (files / "may.csv").write_text("id,remark\n1,invoice\n")
    stopped = cli("skills", "run", saved.name, "may.csv", "--sandbox", kind, *judging_server(provider), "--json")
    assert json.loads(stopped.stdout)["status"] == "drift"
    assert len(provider.bodies) == 30


def test_only_a_skill_that_calls_a_model_gives_up_the_models_flags(here, provider, kind):
    skills = here / "workspace/skills"
    skills.mkdir(parents=True)
    (skills / "own.py").write_text(
        "def llm(x): return x\ndef own(model_name):\n    return llm(model_name)  # no sorter"
    )
    (skills / "sorter.py").write_text("def sorter(text): return llm(text)")
    (skills / "outer.py").write_text("from sorter import sorter\ndef outer(price): return sorter(price)")
    assert cli("skills", "run", "own", "--model-name", "forest", "--sandbox", kind).stdout == "forest\n"
    ran = cli("skills", "run", "outer", *judging_server(provider), "--price", "1,1", "--sandbox", kind, "--", "invoice")
    assert ran.stdout == "billing\n"
    assert "$0.0" in ran.stderr


def test_the_sub_model_shares_the_server(provider, kind, here):
    flags = provider.play(Say(code("print(llm('Why?'))")), Say("Done."))
    provider.critique = Say("Because.")
    ran = cli("run", "Go.", *flags, "--sub-model", "openai/cheap", "--sandbox", kind, "--json")
    assert json.loads(ran.stdout)["steps"][0]["output"] == "Because."
    assert [body["model"] for body in provider.bodies] == ["test", "cheap", "test"]

    provider.play(Say(code("subagent('Help.')")), Say("Helped."), Say("Done."), Say("Again."))
    cli("run", "Go.", *flags, "--sub-model", "openai/cheap", "--sandbox", kind)
    assert cli("run", "Go on.", "--continue").stdout == "Again.\n"
    assert [body["model"] for body in provider.bodies[3:]] == ["test", "cheap", "test", "test"]
