"""How much of an image's build is done, by the steps that have ended."""

from collections.abc import Mapping

# Each slow step, by the start of its line in the Dockerfile, with its rough share of the time.
_ALWAYS = {"RUN [ -d /opt/sandbox ]": 6, "RUN ${INSTALL}": 40}
# These do nothing if their argument is empty. The shares of the two that use apt have not been measured.
_BY_ARGUMENT = {"SYSTEM_PACKAGES": 20, "DATA_PACKAGES": 50, "SYSTEM_TOOLS": 15}


class BuildSteps:
    """Most steps take no time, so only the slow ones count. One that Docker has in its cache drops out."""

    def __init__(self, arguments: Mapping[str, str]) -> None:
        optional = {
            f'RUN if [ -n "${{{name}}}" ]': share for name, share in _BY_ARGUMENT.items() if arguments.get(name)
        }
        self._shares = _ALWAYS | optional if "PIP_OPTIONS" in arguments else {}  # Only the sandbox's recipe has them.
        self._running = 0
        self.done = 0
        self.total = sum(self._shares.values()) or 1

    @property
    def has_begun(self) -> bool:
        """Whether a slow step has started. The time before that says nothing of their speed."""
        return bool(self.done or self._running)

    def read(self, line: str) -> None:
        """Take the next line of the build's output."""
        if line.lower().startswith("step "):
            self.done += self._running
            self._running = next((share for start, share in self._shares.items() if start in line), 0)
        elif line == "---> Using cache":
            self.total = max(1, self.total - self._running)
            self._running = 0
