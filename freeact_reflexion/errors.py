"""Expected errors. Each message names the cause and the way out."""


class FreeactError(Exception):
    """The base of every error that this package raises on purpose."""


class InputError(FreeactError, ValueError):
    """An argument, a setting or a file is wrong, and only the user can fix it."""


class SandboxError(FreeactError):
    """The sandbox could not be started or reached. Failing code is a result, not this."""


class ModelError(FreeactError):
    """The provider failed or refused."""


class TransientModelError(ModelError):
    """A provider fault that may pass, so the call is tried again."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class ContextOverflowError(ModelError):
    """The request does not fit the model's context window."""


def refuse_newer(path: object, version: int, newest: int) -> None:
    if version > newest:
        raise InputError(f"{path} was written by a newer version of freeact-reflexion. Upgrade to open it.")
