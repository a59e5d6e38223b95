"""Everything that happens, as plain frozen data. The terminal and the session log only read it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

ActionStatus = Literal["ok", "error", "timeout", "died"]
Outcome = Literal["verified", "unverified", "failed"]
TurnStatus = Outcome | Literal["limit", "error"]
LessonStatus = Literal["candidate", "confirmed", "taught", "retired", "replaced"]
Scope = Literal["project", "user"]

INTERRUPTED = "The user interrupted it."
AWAITING_APPROVAL = "It stopped while it waited for approval, and goes on when that request is answered."


@dataclass(frozen=True)
class Usage:
    """Tokens, and their cost in US dollars: None when a price is unknown.

    Input includes cached tokens, and output includes thinking.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost: float | None = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
        )


@dataclass(frozen=True)
class Finding:
    """What the kernel saw of a failure or a file. One that `advises` says what to do, and may name the `code`."""

    text: str
    advises: bool = False
    code: str = ""


@dataclass(frozen=True)
class Frame:
    """One line of a traceback. `file` is empty for an action's own code, and `function` at the top level."""

    file: str
    line: int
    function: str
    source: str


@dataclass(frozen=True)
class Remark:
    """A passage that the sandbox adds after an action's output."""

    kind: Literal[
        "cut",
        "restart",
        "image",
        "more_images",
        "file",
        "more_files",
        "old_code",
        "traceback",
        "timeout",
        "died",
        "interrupted",
    ]
    text: str


@dataclass(frozen=True)
class Failure:
    """Why an action failed.

    `line` is its top-level line that was running, or 0. `source` is the innermost statement that
    failed, outside libraries. `findings` are the texts of the `details`. `frames` leave out libraries.
    """

    summary: str
    line: int = 0
    source: str = ""
    findings: tuple[str, ...] = ()
    details: tuple[Finding, ...] = field(default=(), compare=False)
    frames: tuple[Frame, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class ExecutionResult:
    """What running code led to. `text` is what a person would have seen: the `output`, and then the `remarks`.

    `failed_commands` counts its `!command` lines that exited with an error. `files` are the HTML and SVG that it
    displayed.
    """

    text: str
    status: ActionStatus
    images: tuple[Path, ...] = ()
    variables_kept: bool = True
    failure: Failure | None = None
    log: Path | None = None
    remarks: tuple[Remark, ...] = field(default=(), compare=False)
    failed_commands: int = field(default=0, compare=False)
    files: tuple[Path, ...] = ()

    @property
    def output(self) -> str:
        """What the code itself printed."""
        if not self.remarks:
            return self.text
        return self.text.removesuffix("\n".join(remark.text for remark in self.remarks)).removesuffix("\n")


@dataclass(frozen=True)
class Step:
    """An executed action."""

    attempt: int
    code: str
    result: ExecutionResult


@dataclass(frozen=True)
class Verdict:
    """The judgement of an attempt, and its evidence.

    `score`, from 0 to 1, ranks attempts with the same outcome. `by` is "check", "judge" or "user".
    """

    outcome: Outcome
    evidence: str = ""
    score: float | None = None
    by: str = ""


@dataclass(frozen=True)
class Lesson:
    """A note from past work. `fix` is the change that got past `error`.

    With `always` it is a rule, which is shown in every turn within its `scope`. `time` is when it was stored or, for a
    rule, last stated.
    """

    id: int
    text: str
    status: LessonStatus
    error: str = ""
    fix: str = ""
    helped: int = 0
    not_helped: int = 0
    always: bool = False
    scope: Scope = "project"
    time: str = field(default="", compare=False)


@dataclass(frozen=True)
class Response:
    """How a turn ended. `reason` explains any status but `verified` and `unverified`."""

    text: str
    status: TurnStatus
    reason: str = ""
    value: Any = None
    verdict: Verdict | None = None
    session: str = ""
    attempts: int = 0
    steps: tuple[Step, ...] = ()
    lessons_written: tuple[Lesson, ...] = ()
    lessons_used: tuple[Lesson, ...] = ()
    skills_saved: tuple[str, ...] = ()
    skills_used: tuple[str, ...] = ()
    files_changed: tuple[str, ...] = ()
    usage: Usage = Usage()


@dataclass(frozen=True)
class Event:
    """The base of all events. Later releases may add kinds, so ignore those you do not know."""


@dataclass(frozen=True)
class Notice(Event):
    """Something that the user should be told."""

    text: str


@dataclass(frozen=True)
class Progress(Event):
    """A slow preparation, such as a download. It is over when `done` reaches `total`.

    A `total` of 1 means that the amount is not known. `detail` gives the time left, once that can be estimated.
    """

    label: str
    done: int
    total: int
    detail: str = ""


@dataclass(frozen=True)
class TurnStarted(Event):
    """The first event of a turn."""

    task: str


@dataclass(frozen=True)
class TurnResumed(Event):
    """The first event of a turn that goes on, after it had stopped while it waited for approval."""

    task: str


@dataclass(frozen=True)
class InputsGiven(Event):
    """The caller's values become the variables of these `names`. The model is told their `descriptions`."""

    names: tuple[str, ...]
    descriptions: tuple[str, ...]


@dataclass(frozen=True)
class Steered(Event):
    """The user has sent `text` to the running turn. The model reads it before its next reply."""

    text: str


@dataclass(frozen=True)
class AttemptStarted(Event):
    """Attempt `number` of at most `limit` begins."""

    number: int
    limit: int


@dataclass(frozen=True)
class TextChunk(Event):
    """A piece of a reply, as it streams."""

    text: str


@dataclass(frozen=True)
class ThinkingChunk(Event):
    """A piece of a model's reasoning, as it streams."""

    text: str


@dataclass(frozen=True)
class Replied(Event):
    """The prose of a whole reply. One that is `withdrawn` was made up, and the model is asked again."""

    text: str
    withdrawn: bool = False


@dataclass(frozen=True)
class ModelRetrying(Event):
    """The reply so far is void, and the call is repeated after `seconds`."""

    reason: str
    seconds: float


@dataclass(frozen=True)
class ModelCalled(Event):
    """A call of a model has ended, with its tokens and cost."""

    model: str
    purpose: str
    usage: Usage


@dataclass(frozen=True)
class ActionStarted(Event):
    """The kernel begins to run `code`."""

    code: str


@dataclass(frozen=True)
class OutputChunk(Event):
    """Live output. It may hold terminal control characters. The last chunk `is_remarks` if it holds the result's."""

    text: str
    is_remarks: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class ActionFinished(Event):
    """An action has ended, and `step` holds its result."""

    step: Step


@dataclass(frozen=True)
class ApprovalRequested(Event):
    """An action or a host tool's call waits until `agent.answer` is given this `id`."""

    id: str
    kind: Literal["action", "tool"]
    code: str


@dataclass(frozen=True)
class ApprovalClosed(Event):
    """The request with this `id` can no longer be answered. It has been `answered`, or else withdrawn."""

    id: str
    answered: bool


@dataclass(frozen=True)
class ApprovalDecided(Event):
    """A person or a hook has decided whether an action or a host tool's call may `run`. `by` is the hook's class."""

    kind: Literal["action", "tool"]
    code: str
    run: bool
    reason: str = ""
    by: str = ""


@dataclass(frozen=True)
class ToolCalled(Event):
    """A host tool has been called, as `call` writes out. `error` is empty if it worked."""

    name: str
    call: str
    error: str = ""


@dataclass(frozen=True)
class SubagentStarted(Event):
    """An action has handed `task` to a subagent. `id` is that run's, as in the log."""

    id: str
    task: str


@dataclass(frozen=True)
class SubagentStep(Event):
    """A subagent has run an action in its own kernel."""

    id: str
    step: Step


@dataclass(frozen=True)
class SubagentFinished(Event):
    """A subagent has ended. `reason` says why, if it has no `answer`."""

    id: str
    answer: str
    reason: str = ""


@dataclass(frozen=True)
class Compacted(Event):
    """The conversation was shortened, from `before` to `after` characters, by cutting and perhaps by a summary."""

    before: int
    after: int
    summarised: bool


@dataclass(frozen=True)
class Reflected(Event):
    """A critique, and the lesson that it became, if memory is on."""

    text: str
    lesson: Lesson | None = None


@dataclass(frozen=True)
class LessonsRecalled(Event):
    """Lessons from memory are shown to the model."""

    lessons: tuple[Lesson, ...]


@dataclass(frozen=True)
class LessonConfirmed(Event):
    """Later work has shown that a lesson is right."""

    lesson: Lesson


@dataclass(frozen=True)
class RulesShown(Event):
    """The user's rules with these `ids` are in the request."""

    ids: tuple[int, ...]


@dataclass(frozen=True)
class RuleKept(Event):
    """The user's words have become a rule, in place of the `replaced` one. Those in `close` may be out of date."""

    rule: Lesson
    replaced: Lesson | None = None
    close: tuple[Lesson, ...] = ()


@dataclass(frozen=True)
class AttemptFinished(Event):
    """An attempt has ended with a verdict."""

    number: int
    verdict: Verdict
    answer: str = ""


@dataclass(frozen=True)
class Restored(Event):
    """A checkpoint was gone back to. `problems` says what is not as it was then.

    `recovered` is a folder with the files that were replaced. `edited` lists those of them that
    someone other than the agent had changed. For the kind "best", `attempt` is the one that is kept.
    """

    kind: Literal["reset", "best", "undo", "redo"]
    files: tuple[str, ...] = ()
    variables: bool = True
    problems: tuple[str, ...] = ()
    edited: tuple[str, ...] = ()
    recovered: Path | None = None
    attempt: int = 0


@dataclass(frozen=True)
class SkillUsed(Event):
    """An action has called a skill."""

    name: str


@dataclass(frozen=True)
class SkillSaved(Event):
    """Work has been saved as a skill. `changes` says which stored cases give another result than the last version."""

    name: str
    status: Outcome
    version: int = field(default=1, compare=False)
    changes: tuple[str, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class DriftFound(Event):
    """An action has called a skill on inputs that differ from those it was made for, as `sentences` say."""

    skill: str
    sentences: tuple[str, ...]


@dataclass(frozen=True)
class FilesChanged(Event):
    """The files that the turn left changed."""

    paths: tuple[str, ...]


@dataclass(frozen=True)
class TurnFinished(Event):
    """The last event of a turn."""

    response: Response


@dataclass(frozen=True)
class TurnJudged(Event):
    """The user's verdict on the last turn, which replaces the one that it finished with."""

    verdict: Verdict


Emit = Callable[[Event], None]
