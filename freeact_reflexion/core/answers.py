"""What counts as an answer: any text, or JSON of a type that the caller named."""

import json
from typing import Any

from ..common.text import code_blocks, one_line
from ..errors import InputError
from ..prompts import prompt


class AnswerFormat:
    def __init__(self, output_type: Any = None) -> None:
        self._adapter = None
        self.instruction = ""
        if output_type is not None:
            from pydantic import PydanticUserError, TypeAdapter

            try:
                self._adapter = TypeAdapter(output_type)
                self.instruction = prompt("typed_answer", schema=json.dumps(self._adapter.json_schema()))
            except PydanticUserError as error:
                raise InputError(f"output_type cannot be read from JSON: {one_line(error.message)}") from error

    def read(self, answer: str) -> Any:
        return self._adapter.validate_json(_json_part(answer)) if self._adapter else None

    def objection(self, answer: str) -> str | None:
        try:
            self.read(answer)
        except ValueError as error:
            problems = [f"{'.'.join(map(str, e['loc'])) or 'answer'}: {e['msg']}" for e in error.errors()]  # type: ignore[attr-defined]
            return f"Your answer does not match the schema: {one_line('; '.join(problems), 1000)}. Send corrected JSON."
        return None


def _json_part(answer: str) -> str:
    """Models often wrap JSON in a fence or a sentence."""
    blocks = [code for tag, code in code_blocks(answer) if tag in ("", "json")]
    spans = [
        answer[answer.find(a) : answer.rfind(b) + 1]
        for a, b in sorted([("{", "}"), ("[", "]")], key=lambda p: answer.find(p[0]))
    ]
    for candidate in (answer, *reversed(blocks), *spans):
        try:
            json.loads(candidate)
        except (ValueError, RecursionError):
            continue
        return str(candidate)
    return answer
