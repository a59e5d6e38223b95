"""What the user is told of an error, and the exit status that it gives."""

from ...errors import FreeactError, InputError


def describe(error: BaseException) -> str:
    if isinstance(error, FreeactError):
        return str(error)
    return f"Unexpected {type(error).__name__}: {error}. Pass --debug to see where."


def exit_status(error: BaseException) -> int:
    return 2 if isinstance(error, InputError) else 3
