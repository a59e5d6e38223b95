"""`Continuation`: the place at which a stopped turn goes on."""

from dataclasses import dataclass

from ..events import ApprovalClosed, Step
from ..models.conversation import History
from ..models.model_client import Reply


@dataclass(frozen=True)
class Continuation:
    """The turn was in `attempt`, after these `steps`. Its `history` held that many `delivered` messages of the user's.

    The action of the `reply` is taken first, if there is one. Then the model is told the `remark`.
    The `closing` events are emitted only once the turn is sure to go on, so that a fault before that costs no answer.
    """

    attempt: int
    steps: tuple[Step, ...]
    history: History
    delivered: int
    reply: Reply | None
    remark: str
    closing: tuple[ApprovalClosed, ...]
