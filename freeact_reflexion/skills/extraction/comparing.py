"""Runs a skill's stored cases with old code and with new, and says what differs."""

import ast
import difflib
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...common.names import called, calls_in, literals_in
from ...common.syntax import parse, thread_safe_parse
from ...common.text import one_line
from ...sandbox import trial_jobs
from ..changed_cases import ChangedCase
from ..replays import Replay, Trial, comparable, read_replays, why_failed
from ..skill import Skill
from .periods import periods_in

MAX_SHOWN = 200

# A module's name and the code that stands in for it, or nothing for the library as it is.
StandIn = tuple[str, str] | tuple[()]


@dataclass
class Comparison:
    """`cases` expect the new results. `broken` no longer run, and `skipped` says which could not be tried."""

    cases: list[Replay] = field(default_factory=list)
    changed: list[ChangedCase] = field(default_factory=list)
    broken: list[Replay] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    @property
    def sentences(self) -> list[str]:
        return [*(f"{change}." for change in self.changed), *self.skipped]


@dataclass(frozen=True)
class _Run:
    case: Replay
    error: str
    texts: dict[str, str]  # What it wrote, by path, and under "" what it printed.


async def compare(trial: Trial, skill: Skill, old: StandIn, new: StandIn, example: Replay | None = None) -> Comparison:
    """`example` is a case of the new code. It shows how to call that, should the old calls no longer fit."""
    found = Comparison()
    for case in read_replays(Path(skill.path)):
        call, now = shown_call(case, skill.name), await _run(trial, new, case)
        if now and now.error and example and (adapted := _adapted(case, example)):
            now = await _run(trial, new, adapted)
        if now is None:
            why = "its input is no longer here" + ", or it now asks a model something else" * bool(case.replies)
            found.skipped.append(f"{call} could not be compared, since {why}.")
            continue
        if now.error:
            found.broken.append(case)
        else:
            found.cases.append(now.case)
        if now.error or now.case.difference_from(case):
            found.changed += _differences(call, await _run(trial, old, case), now)
    return found


async def _run(trial: Trial, stand_in: StandIn, case: Replay) -> _Run | None:
    await trial.begin(*stand_in)
    if (ran := await trial.run_again(case)) is None:
        return None
    result, now = ran
    if result.status != "ok":
        return _Run(now, why_failed(result), {})
    texts = await trial_jobs.written_texts(trial.sandbox, list(now.written)) if now.written else {}
    return _Run(now, "", {"": comparable(result), **dict.fromkeys(now.written, ""), **texts})


def _differences(call: str, then: _Run | None, now: _Run) -> list[ChangedCase]:
    old = then.texts if then else {}
    if now.error or not old:
        before, after = (_value(run) for run in (then, now))
        return [ChangedCase(call, before, after)]
    changes = []
    for path in dict.fromkeys([*old, *now.texts]):
        if path not in old or path not in now.texts:
            before, after = ("written" if path in texts else "not written" for texts in (old, now.texts))
            changes.append(ChangedCase(call, before, after, path))
        elif old[path] != now.texts[path]:
            changes.append(ChangedCase(call, *_differing_lines(old[path], now.texts[path]), path))
    return changes or [ChangedCase(call, "the stored result", "another, which differs too far down to be shown")]


def _value(run: _Run | None) -> str:
    if run and not run.error:
        return one_line(run.texts[""] or ", ".join(run.case.written), MAX_SHOWN)
    return f"an error ({run.error})" if run else "unknown"


def _differing_lines(old: str, new: str) -> tuple[str, str]:
    before, after = ([" ".join(line.split()) for line in text.split("\n")] for text in (old, new))
    blocks = [block for block in difflib.SequenceMatcher(None, before, after).get_opcodes() if block[0] != "equal"]
    gone = " | ".join(line for _, start, end, _, _ in blocks for line in before[start:end])
    come = " | ".join(line for _, _, _, start, end in blocks for line in after[start:end])
    # In one long line, such as a dict, the first difference has to be in view.
    same = next((number for number, (a, b) in enumerate(zip(gone, come, strict=False)) if a != b), 0)
    gone, come = (f"...{text[same - 40 :]}" if same > MAX_SHOWN / 2 else text for text in (gone, come))
    return one_line(gone, MAX_SHOWN) or "nothing", one_line(come, MAX_SHOWN) or "nothing"


def shown_call(case: Replay, name: str) -> str:
    """The call of the skill itself, with the files that it read if the call does not name them."""
    calls = [call for call in calls_in(parse(case.call) or ast.Pass()) if called(call) == name]
    text = one_line(ast.unparse(calls[0]) if calls else case.call.rpartition("\n")[2], 120)
    return text if not case.inputs or any(path in text for path in case.inputs) else f"{text} on {min(case.inputs)}"


def _adapted(case: Replay, example: Replay) -> Replay | None:
    """The example's call on the case's file, where each names one file and no period."""
    old, new = ([str(c.value) for c in literals_in(parse(r.call) or ast.Pass())] for r in (case, example))
    old_files, new_files = [text for text in old if text in case.inputs], [t for t in new if t in example.inputs]
    if len(set(old_files)) != 1 or len(set(new_files)) != 1:
        return None
    if case.inputs != example.inputs and any(
        periods_in(text) or text.isdecimal() for text in set(new) - set(new_files)
    ):
        return None
    tree = thread_safe_parse(example.call)
    for literal in literals_in(tree):
        literal.value = old_files[0] if literal.value == new_files[0] else literal.value
    return replace(case, call=ast.unparse(tree))
