"""Plays the user of one family. Each instance gets a new agent and a new kernel, as it would a month later."""

import contextlib
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ...agent import CodeActAgent
from ...common.text import paragraphs
from ...events import DriftFound, RuleKept, Verdict
from ...skills.drift.guarding import call_guarded
from ...skills.library import Library, is_bundled
from ...storage.jsonlines import Json
from ...verification.attempt import Attempt
from ..parts import Setup
from ..runner import account_of
from ..solvers import agent_in, run_task
from . import plan
from .family import Instance
from .grading import Outcome, decimals_of, grade

ARMS = ("corrected", "no-memory", "told")


@dataclass(frozen=True)
class User:
    """`folder` is empty, and will hold the user's files and workspace."""

    correction: str
    instances: Sequence[Instance]
    setup: Setup
    folder: Path

    async def play(self, arm: str) -> Json:
        """The first instance is for teaching, so only the corrected arm runs it."""
        first, *later = self.instances
        if arm != "corrected":
            rule = self.correction if arm == "told" else ""
            return {"later": [await self._ask(each, rule=rule) for each in later]}
        workspace = self.folder / "workspace"
        taught = await self._teach(first, workspace)
        without_model = [await self._run_skill(taught["skill"], each, workspace) for each in later]
        asked = [await self._ask(each, workspace) for each in later]
        return {"first": taught, "skills_run": without_model, "later": asked}

    async def _teach(self, instance: Instance, workspace: Path) -> Json:
        """What `/bad why` and `/retry` do in the chat."""

        def check(attempt: Attempt) -> Verdict:
            right = self._grade(attempt.answer, instance) == "right"
            return Verdict("verified") if right else Verdict("failed", "The answer is wrong.")

        began = time.monotonic()
        async with self._agent(instance, workspace) as agent:
            events, _ = await run_task(agent, instance.task, self.setup)
            events += await agent.correct(self.correction, teach=False)
            await agent.undo()
            task, attempts = paragraphs(instance.task, self.correction), plan.ATTEMPTS_AFTER_CORRECTION
            retried, response = await run_task(agent, task, self.setup, attempts=attempts, check=check)
        return {
            "right": response.status == "verified",
            "rule_kept": any(isinstance(event, RuleKept) for event in events + retried),
            "skill": response.skills_saved[-1] if response.skills_saved else None,
            **account_of(events + retried, began),
        }

    async def _ask(self, instance: Instance, workspace: Path | None = None, rule: str = "") -> Json:
        """One attempt, which nobody checks."""
        began = time.monotonic()
        async with self._agent(instance, workspace) as agent:
            skills = Library.of(agent.executor.spec, agent.executor.workspace).skills().values()
            verified = {skill.name for skill in skills if skill.status == "verified" and not is_bundled(skill.path)}
            events, response = await run_task(agent, paragraphs(instance.task, rule), self.setup)
        warned = response.status != "unverified" or any(isinstance(event, DriftFound) for event in events)
        return {
            "drift": bool(instance.drift),
            "outcome": self._grade(response.text, instance, warned),
            "verified_skill": bool(verified.intersection(response.skills_used)),
            "answer": response.text,
            **account_of(events, began),
        }

    async def _run_skill(self, name: str | None, instance: Instance, workspace: Path) -> Json:
        """What `skills run NAME FILE` does. It has a folder of its own, so that it leaves no result for the model."""
        result: Json = {"drift": bool(instance.drift), "outcome": "no answer", "verified_skill": False, "answer": ""}
        if name is None:
            return result
        async with self._agent(instance, workspace, "without-model") as agent:
            library = Library.of(agent.executor.spec, agent.executor.workspace)
            skill = library.get(name)
            call = await call_guarded(agent.executor, library, skill, "", [instance.file_name], self.setup.step_timeout)
        result["verified_skill"] = skill.status == "verified"
        if not call.worked or "usage" in call.reply:
            return {**result, "answer": " ".join(call.drift) or call.reply.get("usage") or call.result.text}
        output = paragraphs(call.result.text, call.reply["text"])
        return {**result, "outcome": self._grade(output, instance), "answer": output}

    @contextlib.asynccontextmanager
    async def _agent(self, instance: Instance, workspace: Path | None, files: str = "") -> AsyncIterator[CodeActAgent]:
        """Without a workspace nothing is carried over, not even a file that the model wrote."""
        own = self.folder / ("" if workspace else instance.file_name)
        workdir = own / (files or "files")
        workdir.mkdir(parents=True, exist_ok=True)
        (workdir / instance.file_name).write_bytes(instance.content)
        async with agent_in(own, workdir, replace(self.setup, workspace=workspace)) as agent:
            yield agent

    def _grade(self, reply: str, instance: Instance, warned: bool = False) -> Outcome:
        return grade(reply, instance, self._decimals, warned)

    @cached_property
    def _decimals(self) -> int:
        return decimals_of(self.instances)
