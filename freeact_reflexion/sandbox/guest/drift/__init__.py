"""The drift guard's part in the kernel: it sees what a skill reads, and compares that with the skill's profile."""


class InputsChanged(BaseException):
    """Stops a guarded call. It is no `Exception`, so that a skill which skips bad files does not skip this."""
