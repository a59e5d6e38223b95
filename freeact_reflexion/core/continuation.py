"""`Continuation`: the place at which a stopped turn goes on."""

from dataclasses import dataclass

from ..events import Step
from ..models.conversation import History
from ..models.model_client import Reply


@dataclass(frozen=True)
class Continuation:
    """The turn was in `attempt`, after these `steps`. Its `history` held that many `delivered` messages of the user's.

    The action of the `reply` is taken first, if there is one. Then the model is told the `remark`.
    """

    attempt: int
    steps: tuple[Step, ...]
    history: History
    delivered: int
    reply: Reply | None
    remark: str
