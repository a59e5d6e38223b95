"""Decides whether a settings file is obeyed, and asks the user where that is possible."""

import re
import shlex
import sys
from dataclasses import dataclass, field
from pathlib import Path

from ..common.masking import secret_fields
from ..common.text import one_line, visible
from ..storage import settings, trust

MAX_SHOWN = 300
_SECRET = re.compile("key|token|secret|pass", re.IGNORECASE)


@dataclass(frozen=True)
class Consent:
    """`granted` is `--trust-settings`. `may_ask` is whether standard input and standard error are a terminal."""

    granted: bool
    may_ask: bool

    def allows_loading(self, path: Path, powerful: dict[str, list[str]], content: str) -> bool:
        """Whether a file is read at all, which is in doubt if sandboxed code could have written it.

        A yes here is also a yes to its `powerful` settings, which are shown with the question.
        """
        if trust.read_settings(path) is not None:
            return True
        title = f"{path} is new or changed, in a folder that sandboxed code could write."
        if self.granted or (self.may_ask and _ask(title, powerful, "Type yes to load it: ") == "yes"):
            trust.approve(path)
            trust.record_consent(path, content, True)
            return True
        _say(f"Not loaded: {trust.needs_consent(path)}")
        return False

    def allows_powers(self, path: Path, powerful: dict[str, list[str]], content: str) -> bool:
        """`powerful` maps the names of the file's powerful settings to their values, as they are written."""
        if self.granted and not trust.consent(path, content):
            # Also if nothing is powerful now: that can depend on the flags of a later command.
            trust.record_consent(path, content, True)
        if not powerful:
            return True
        answer, names = trust.consent(path, content), ", ".join(powerful)
        if answer is None and not self.may_ask:
            _say(f"Obeying {names} from {path}. --no-project-settings ignores it; --trust-settings ends this notice.")
            return True
        if answer is None:
            title = f"{path} has settings that could send away your keys and files, or run code on this machine:"
            reply = _ask(title, powerful, "Obey them? y(es), n(o): ")
            answer = reply in ("y", "yes")
            if reply in ("y", "yes", "n", "no"):
                trust.record_consent(path, content, answer)
        if not answer:
            _say(f"Going on without {names} from {path}. --trust-settings obeys them.")
        return bool(answer)


@dataclass(frozen=True)
class ServerConsent(Consent):
    """A server never asks, since its input is the protocol, and obeys only what the user has vouched for.

    Its flags stand in a host's configuration, where nobody has read the folder that they will meet. So `granted` is
    never recorded, and does not cover a file that sandboxed code could have written. `notices` keeps what was said.
    """

    notices: list[str] = field(default_factory=list)

    def allows_loading(self, path: Path, powerful: dict[str, list[str]], content: str) -> bool:
        if trust.read_settings(path) is not None:
            return True
        why = "it is new or changed, in a folder that sandboxed code could write"
        self._notify(f"Ignoring {path}: {why}. {_how_to_vouch(path)}")
        return False

    def allows_powers(self, path: Path, powerful: dict[str, list[str]], content: str) -> bool:
        if not powerful or trust.consent(path, content):
            return True
        names = ", ".join(powerful)
        if self.granted:
            risk = "That flag trusts any folder in which this server is started."
            self._notify(f"Obeying {names} from {path} because of --trust-settings. {risk} {_how_to_vouch(path)}")
        else:
            self._notify(f"Ignoring {names} from {path}: you have not vouched for it. {_how_to_vouch(path)}")
        return self.granted

    def _notify(self, line: str) -> None:
        self.notices.append(line)
        _say(line)


def _how_to_vouch(path: Path) -> str:
    is_settings = path in (settings.toml_path(), settings.dotenv_path()) or path.suffix == ".toml"
    flag = "" if is_settings else f" --mcp-config {shlex.quote(str(path))}"
    return f"To vouch for it, read it, then run `freeact-reflexion serve trust{flag}` in {Path.cwd()}."


def _ask(title: str, powerful: dict[str, list[str]], question: str) -> str:
    _say(title)
    for name, values in powerful.items():
        for value in values:
            _say(f"  {name} = {one_line(_without_secret(name, value), MAX_SHOWN)}")
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower()


def _without_secret(name: str, value: str) -> str:
    """A key is not put on the screen. Where its value would come from is."""
    variable, has_value, _ = value.partition("=")
    if "${" in value:
        return value
    if name.lower().endswith("header"):
        return f"{re.split('[:= ]', value.strip())[0]}: (hidden)"
    if name.lower().endswith("option") and any(secret_fields({variable.strip(): value})):
        return f"{variable}=(hidden)"
    if name.lower().endswith("env") and has_value and _SECRET.search(variable):
        return f"{variable}=(hidden)"
    return "(hidden)" if _SECRET.search(name) else value


def _say(line: str) -> None:
    print(visible(line).replace("\n", "\\n"), file=sys.stderr)
