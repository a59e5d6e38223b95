"""smolagents' CodeAgent, with its own prompts, on our model and in our sandbox."""

import asyncio
from typing import Any

from orders import ATTEMPTS, MAX_STEPS, MAX_TOKENS, STEP_SECONDS, Order, Outcome, ParentsModel, tokens_of
from smolagents import AgentGenerationError, ChatMessage, CodeAgent, Model
from smolagents.local_python_executor import CodeOutput, PythonExecutor

from freeact_reflexion import Request
from freeact_reflexion.events import TextChunk
from freeact_reflexion.models.base import Message, as_text

FINAL = "class FinalAnswer(BaseException): pass\ndef final_answer(answer): raise FinalAnswer(answer)"


class Shared(Model):
    def __init__(self, model: ParentsModel) -> None:
        super().__init__()
        self.model, self.attempt, self.tokens = model, 1, 0

    def generate(self, messages: list[Any], stop_sequences: list[str] | None = None, **_: Any) -> ChatMessage:
        if self.tokens >= MAX_TOKENS:
            raise RuntimeError("The budget is spent.")
        system, *rest = [(m.role, "".join(part["text"] for part in m.content)) for m in messages]
        said = [Message("assistant" if role in ("assistant", "tool-call") else "user", text) for role, text in rest]
        items = self.model.ask(Request(system[1], as_text(tuple(said)), attempt=self.attempt))
        self.tokens += tokens_of(items)
        text = "".join(item.text for item in items if isinstance(item, TextChunk))
        for stop in stop_sequences or ():
            text = text.partition(stop)[0]
        return ChatMessage("assistant", text.rstrip())


class Sandboxed(PythonExecutor):
    def __init__(self, executor: Any, outcome: Outcome) -> None:
        self.executor, self.outcome, self.loop = executor, outcome, asyncio.get_running_loop()

    def send_tools(self, tools: Any) -> None:
        self(FINAL)

    def send_variables(self, variables: Any) -> None:
        assert not variables

    def __call__(self, code: str) -> CodeOutput:
        result = asyncio.run_coroutine_threadsafe(self.executor.execute(code, STEP_SECONDS), self.loop).result()
        kind, _, said = result.failure.summary.partition(":") if result.failure else ("", "", "")
        if kind and kind != "FinalAnswer":
            self.outcome.failures.append(kind)
            raise RuntimeError(result.text)
        return CodeOutput(said.strip() or None, result.text, kind == "FinalAnswer")


async def solve(order: Order, model: ParentsModel, executor: Any) -> Outcome:
    outcome, shared = Outcome(), Shared(model)
    while len(outcome.attempts) < ATTEMPTS and not any(outcome.attempts):
        shared.attempt = len(outcome.attempts) + 1
        await executor.reset()
        agent = CodeAgent(
            [],
            shared,
            executor=Sandboxed(executor, outcome),
            additional_authorized_imports=["*"],
            code_block_tags="markdown",
            max_steps=MAX_STEPS,
            verbosity_level=-1,
        )
        try:
            outcome.end_attempt(order.is_right(str(await asyncio.to_thread(agent.run, order.task))))
        except AgentGenerationError:
            if shared.tokens < MAX_TOKENS:
                raise
            break
    outcome.attempts = outcome.attempts or [False]
    return outcome
