"""The model that stands in for the client's, so that its code goes through the ordinary step loop."""

from collections.abc import AsyncIterator

from ...errors import ModelError
from ...events import Event, TextChunk, Usage
from ...models.base import Action, Completion, Message, ModelInfo, Price, Request, new_call_id

# The client keeps its own conversation, so ours need never be shortened.
_INFO = ModelInfo("mcp-client", actions="tool", vision=True, context_window=10**12, price=Price(0, 0))


class StandIn:
    """Plays one turn: the `code` as its action, if there is any, and then an answer.

    `shown` is what the loop gave it in between: the output, notes, findings and plots that any model would get.
    """

    def __init__(self, code: str = "") -> None:
        self.info = _INFO
        self.shown: Message | None = None
        self._code = code

    async def stream(self, request: Request) -> AsyncIterator[Event | Completion]:
        if request.purpose != "action":
            raise ModelError("The MCP server has no model.")  # Those who ask then do without.
        if self._code:
            code, self._code = self._code, ""
            yield Completion(usage=Usage(), actions=(Action(new_call_id(), code),))
        else:
            self.shown = request.messages[-1]
            # Never the output itself: a call that is written out in an answer would be run.
            yield TextChunk("The result went to the MCP client.")
            yield Completion(usage=Usage())
