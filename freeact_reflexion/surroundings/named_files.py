"""The hook that shows a model the files that the task names, so that it need not guess their columns."""

import contextlib
from dataclasses import replace

from ..core.context import RunContext
from ..core.describing import files_note
from ..core.hooks import Hooks
from ..core.prompt import Prompt
from ..models.prose import ProseModel
from ..sandbox import jobs, surroundings_jobs
from ..small_models.profile import profile_of


class NamedFilesHook(Hooks):
    """It comes after the hook that offers skills."""

    async def before_attempt(self, ctx: RunContext, prompt: Prompt) -> Prompt | None:
        if isinstance(ctx.model, ProseModel) or not await surroundings_jobs.may_name_a_file(ctx.sandbox, ctx.task):
            return None
        with contextlib.suppress(jobs.JobError):
            findings = await jobs.about_files(ctx.sandbox, ctx.task, also_those_read=False)
            if prompt.example and prompt.example.calls and profile_of(ctx.model).copies_lessons:
                # It would copy the advice in place of the skill's call.
                findings = tuple(finding for finding in findings if not finding.advises)
            note = ctx.mask(files_note([finding.text for finding in findings]))
            if not any(note in message.text for message in ctx.conversation.history.messages):
                return replace(prompt, findings=(*prompt.findings, *findings))
        return None
