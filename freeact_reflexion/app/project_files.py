"""The current folder's `freeact.toml` and `.env`, which may be a stranger's, and how much of each is obeyed."""

import contextlib
from pathlib import Path

from ..errors import InputError
from ..storage import settings, trust
from . import powers
from .consent import Consent
from .options import OPTIONS
from .settings_files import Values, from_toml, from_variables


def is_project(folder: Path) -> bool:
    """The home folder and those above it are where hosts start a server for want of a project."""
    return folder != folder.parent and not Path.home().resolve().is_relative_to(folder)


class ProjectFile:
    """`values` are the settings that it holds. A mistake in it is only raised once it is to be obeyed."""

    def __init__(self, path: Path) -> None:
        self.values: Values = {}
        self._path = path
        self._text = trust.read_unchecked(path) if path.is_file() else ""
        self._variables: list[tuple[str, str]] = []
        self._mistake: InputError | None = None
        try:
            if path == settings.toml_path():
                self.values = from_toml(self._text, path)
            elif self._text:
                self._variables = settings.assignments(self._text)
                self._read_variables()
        except InputError as error:
            self._mistake = error

    def refused(self, sources: list[Values], consent: Consent) -> list[str] | None:
        """The settings or variables to do without, or None for all. `sources` are all that may give settings."""
        if not self._text:
            return []
        names = powers.powerful_keys(self.values, sources)
        if self._variables:
            names = powers.powerful_variables(self._variables, names, sources, _mcp_texts(sources))
            shown = {name: [value for other, value in self._variables if other == name] for name in names}
        else:
            shown = {OPTIONS[key].name: _as_texts(self.values[key]) for key in names}
        # A change to the MCP file that it names is a change to what the user agreed to.
        content = self._text + "".join(_mcp_texts([self.values]))
        if not consent.allows_loading(self._path, shown, content):
            return None
        if self._mistake:
            raise self._mistake
        return [] if consent.allows_powers(self._path, shown, content) else names

    def without(self, refused: list[str] | None) -> Values:
        return {} if refused is None else {key: value for key, value in self.values.items() if key not in refused}

    def _read_variables(self) -> None:
        """One by one, since a wrong value is no mistake if a flag or the environment overrides it."""
        for name, value in settings.expanded(self._variables).items():
            with contextlib.suppress(InputError):
                self.values |= from_variables({name: value}) if name.startswith("FREEACT_") else {}


def _mcp_texts(sources: list[Values]) -> list[str]:
    paths = (Path(source["mcp_config"]).expanduser() for source in sources if source.get("mcp_config"))
    return [trust.read_unchecked(path) for path in paths if path.is_file()]


def _as_texts(value: object) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [str(item).lower() if isinstance(item, bool) else str(item) for item in items]
