"""The samples, limits and targets. They are fixed here, so that no result can choose them."""

import hashlib
from typing import Literal

Half = Literal["tuning", "reported"]

SEED = 1
QUESTIONS: dict[Half, int] = {"tuning": 30, "reported": 60}
ACTIONS_FOR_A_QUESTION = 3
ACTIONS_FOR_A_JOB = 5
# The user knows the first instance's figure, and says whether each attempt after the correction has it.
ATTEMPTS_AFTER_CORRECTION = 3
STEP_SECONDS = 60

TARGET_QUESTIONS_RIGHT = 0.35
TARGET_JOBS_RIGHT = 0.75
TARGET_TOKENS = 0.2


def half_of(table: str) -> Half:
    """The product may be tuned on the transcripts of one half of the tables, and never on those of the other."""
    return "reported" if hashlib.sha256(table.encode()).digest()[0] % 2 else "tuning"
