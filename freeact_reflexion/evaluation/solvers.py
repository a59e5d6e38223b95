"""The stock solvers. Outside oracle mode, a model judge or the agent's own tests decide on a retry."""

import asyncio
import contextlib
import itertools
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from ..agent import CodeActAgent
from ..common.masking import Masker
from ..common.text import shorten
from ..core.attempts import rank
from ..core.context import RunContext
from ..core.hooks import Hooks
from ..core.prompt import Prompt
from ..environment import execution_environment
from ..events import AttemptFinished, Event, Progress, Response, Verdict
from ..memory.store import Memory
from ..models.base import Message, Request
from ..models.model_client import Budget, ModelClient
from ..models.prose import ProseModel
from ..programming import InternalTestingEnv, ReflexionAgent, TestingEnv
from ..programming.testing import Results
from ..prompts import prompt
from ..surroundings.hook import DATE
from ..verification.attempt import Attempt
from ..verification.judge import Judge
from .paragraphs import paragraph_tools
from .parts import Problem, Setup, Solution

TABLE = "table.csv"
_SHORT_ANSWERS = (
    ("which river is the longest?", "The longest river is the Severn, at 354 km.", "Severn"),
    ("how many bridges were built after 1950?", "There are 12 bridges that were built after 1950.", "12"),
    ("which towns have a port?", "The towns with a port are Hull and Dover.", "Hull|Dover"),
)


class Undated(Hooks):
    """Leaves today's date out, so that a run can be repeated, and its cached replies used, on another day."""

    async def before_attempt(self, ctx: RunContext, prompt: Prompt) -> Prompt:
        return replace(prompt, notes=tuple(note for note in prompt.notes if note.label != DATE))


@contextlib.asynccontextmanager
async def fresh_agent(
    setup: Setup, tools: Sequence[Callable[..., Any]] = (), network: bool = False, file: str = "", csv: str = ""
) -> AsyncIterator[CodeActAgent]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        (workdir := Path(folder, "work")).mkdir()
        if file:
            shutil.copy(file, workdir)
        if csv:
            (workdir / TABLE).write_bytes(csv.encode(errors="replace"))
        async with agent_in(Path(folder), workdir, setup, tools, network) as agent:
            yield agent


@contextlib.asynccontextmanager
async def agent_in(
    folder: Path, workdir: Path, setup: Setup, tools: Sequence[Callable[..., Any]] = (), network: bool = False
) -> AsyncIterator[CodeActAgent]:
    """It learns only in the setup's workspace. Without one, its own goes into `folder`."""
    async with execution_environment(
        setup.ipybox_tag,
        workspace_path=setup.workspace or folder / "workspace",
        workdir=workdir,
        sandbox=setup.sandbox,
        network=(network and setup.network) or setup.sandbox == "none",
        tools=tools,
        on_event=setup.on_event,
    ) as env:
        shares = bool(setup.workspace)
        yield CodeActAgent(
            setup.model,
            env.executor,
            reflect=setup.strategy == "reflexion" and (shares or setup.attempts > 1),
            reflector_model=setup.reflector_model,
            memory=shares or setup.user_rules,
            skills=shares,
            hooks=[Undated()],
            user_rules=setup.user_rules,
            remember=False,  # Its questions come from a file.
            sub_model=setup.sub_model,
        )


async def run_task(agent: CodeActAgent, task: str, setup: Setup, **options: Any) -> tuple[list[Event], Response]:
    usual: dict[str, Any] = {key: getattr(setup, key) for key in ("attempts", "strategy", "max_steps", "step_timeout")}
    turn = agent.run(task, **usual | options)
    events = []
    async for event in turn.stream():
        events.append(event)
        if isinstance(event, Progress) and setup.on_event:
            setup.on_event(event)
    return events, await turn.response()


def final_answer(text: str) -> str:
    return re.split(r"final answer\W*?:[*_]*", text, flags=re.IGNORECASE)[-1].strip()


async def with_code(problem: Problem, setup: Setup) -> Solution:
    """The agent, with the web or with paragraphs to search if the problem's details say so."""
    details = problem.details
    tools = paragraph_tools(details["paragraphs"]) if "paragraphs" in details else ()
    async with fresh_agent(setup, tools, details.get("web", False), details.get("file", "")) as agent:
        if not details.get("second_turn"):
            return await _answer(agent, f"{problem.question}\n\n{prompt('final_answer')}", setup)
        first = await _answer(agent, problem.question, setup)
        second = await _answer(agent, prompt("final_answer"), replace(setup, attempts=1, oracle=None))
        return replace(first, answers=[*first.answers[:-1], *second.answers], events=[*first.events, *second.events])


async def on_table(problem: Problem, setup: Setup) -> Solution:
    """The question is put as a user would put it. A second call, which sees no table, cuts the reply to its answer."""
    events: list[Event] = []
    client = ModelClient(setup.model, Masker(), Budget(), events.append)

    @cache
    def short_answer(reply: str) -> Awaitable[str]:
        return asyncio.ensure_future(_short_answer(client, problem.question, reply))

    async def oracle(reply: str) -> bool:
        assert setup.oracle
        return await setup.oracle(await short_answer(reply))

    async with fresh_agent(setup, csv=problem.details["csv"]) as agent:
        task = f"In {TABLE}, {problem.question}"
        solution = await _answer(agent, task, replace(setup, oracle=oracle) if setup.oracle else setup)
    answers = [await short_answer(reply) for reply in solution.answers]
    return replace(solution, answers=answers, events=[*solution.events, *events])


async def _short_answer(client: ModelClient, question: str, reply: str) -> str:
    if not reply:
        return ""
    exchanges = [*_SHORT_ANSWERS, (question, shorten(reply, 4_000), "")]
    messages = [
        message
        for asked, replied, answer in exchanges
        for message in (Message("user", f"Question: {asked}\nReply: {replied}"), Message("assistant", answer))
    ]
    return (await client.call(Request(prompt("short_answer"), tuple(messages[:-1]), "answer"))).message.text.strip()


async def without_code(problem: Problem, setup: Setup) -> Solution:
    async with fresh_agent(replace(setup, model=ProseModel(setup.model, prompt("no_code")))) as agent:
        return await _answer(agent, f"{problem.question}\n\n{prompt('final_answer')}", setup)


async def _answer(agent: CodeActAgent, task: str, setup: Setup) -> Solution:
    async def ask_oracle(attempt: Attempt) -> Verdict:
        assert setup.oracle
        right = await setup.oracle(final_answer(attempt.answer))
        return Verdict("verified") if right else Verdict("failed", "The answer is wrong.")

    check = None if setup.attempts == 1 else ask_oracle if setup.oracle else Judge()
    events, response = await run_task(agent, task, setup, check=check)
    ended = [event for event in events if isinstance(event, AttemptFinished)]
    standing = itertools.accumulate(ended, lambda *pair: max(reversed(pair), key=lambda e: rank(e.verdict, e.answer)))
    answers = [final_answer(attempt.answer) for attempt in standing]
    approved = response.status != "failed" if response.verdict and response.verdict.by == "judge" else None
    return Solution([*answers[:-1], final_answer(response.text)], approved, events)


def testing_env(language: str, setup: Setup) -> TestingEnv:
    return TestingEnv(language=language, sandbox=setup.sandbox, ipybox_tag=setup.ipybox_tag, on_event=setup.on_event)


class _OracleTests(InternalTestingEnv):
    """It says whether the hidden tests pass, and shows nothing of them."""

    oracle: Any

    async def step(self, program: str) -> Results:
        return (await self.oracle(program),), ("",)


async def programming(problem: Problem, setup: Setup) -> Solution:
    """A single attempt has no use for tests, and so is not charged for writing any."""
    signature, language = problem.details["signature"], problem.details["language"]
    given = ["the hidden tests"] if setup.oracle else () if setup.attempts == 1 else problem.details.get("tests")
    async with testing_env(language, setup) as env:
        internal = (_OracleTests if setup.oracle else InternalTestingEnv)(
            signature, problem.question, language, env, setup.model, given
        )
        if isinstance(internal, _OracleTests):
            internal.oracle = setup.oracle
        agent = ReflexionAgent(
            signature,
            problem.question,
            internal,
            setup.model,
            reflect=setup.strategy == "reflexion",
            reflector_model=setup.reflector_model,
            memory=Memory(setup.workspace / "memory.db", user_rules=setup.user_rules) if setup.workspace else None,
        )
        await agent.solve(setup.attempts)
        tested = await internal.tests() and not setup.oracle
    answers = [agent.best(count).program for count in range(1, len(agent.drafts) + 1)] or [""]
    return Solution(answers, agent.passed if tested else None, [*internal.events, *agent.events])
