"""The hook that shows judges and critics what the user has added to the task."""

from collections.abc import Sequence
from dataclasses import replace

from ..common.text import paragraphs, shorten
from ..core.context import RunContext
from ..core.hooks import Hooks
from ..models.base import Request

MAX_QUOTED = 4_000


class SteeringHook(Hooks):
    """Without the `messages`, they would take it for a mistake that the model did as it was told."""

    def __init__(self, messages: Sequence[str]) -> None:
        self._messages = messages

    async def before_model_call(self, ctx: RunContext, request: Request) -> Request | None:
        if request.purpose not in ("judge", "critique") or not self._messages:
            return None
        added = shorten("\n".join(self._messages), MAX_QUOTED)
        return replace(request, system=paragraphs(request.system, f"The user later added this to the task:\n{added}"))
