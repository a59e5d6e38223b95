"""Gives a resumed session back its folder, its model and its flags.

The flags are kept in the user's state folder. A workspace may be a stranger's, and must not be able to name a server
or a mount.
"""

import asyncio
import hashlib
import json
import os
import re
import shlex
from argparse import Namespace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..common.masking import is_secret_name
from ..common.text import one_line
from ..core.context import RunContext
from ..core.hooks import Hooks
from ..core.prompt import Prompt
from ..errors import InputError, refuse_newer
from ..events import Notice
from ..sessions.log import SessionLog, find_session
from ..storage import trust
from ..storage.workspace import Workspace, write_whole
from .options import FOR_ONE_PROVIDER, GROUPS, OPTIONS
from .settings_files import Values

FORMAT = 1

# `run` is given these for one task. In a chat they hold for every turn.
_FOR_ONE_TASK = {"check", "judge", "protect", "attempts", "strategy", "lint", "rotate_model"}
_FOR_ONE_MODEL = {"actions", "vision", "small", "context_window", "price", "reasoning_effort"}
_APPROVAL = {"approve", "no_approve"}
_PATHS = {"mount", "skills_dir", "mcp_config", "system_extension", "python"}
_NEVER_KEPT = {"workspace_path", "workdir", "no_project_settings"}


def _file_of(workspace: Workspace, session: str) -> Path:
    """An id that we made is unique, also if its workspace is moved. One that a program chose may be in several."""
    if not re.fullmatch(r"\d{8}-\d{6}-[0-9a-f]{6}", session):
        session += f"-{hashlib.sha256(os.fsencode(workspace.root)).hexdigest()[:16]}"
    return trust.record_folder().parent / "session-flags" / f"{session}.json"


class KeepFlags(Hooks):
    """Stores the flags at each turn, since `/model` changes them and `/clear` starts another session."""

    def __init__(self, arguments: Namespace, model: str) -> None:
        self._arguments = arguments
        self._model = model
        self._stored: tuple[str, str] | None = None

    async def before_attempt(self, ctx: RunContext, prompt: Prompt) -> None:
        if ctx.parent_id or prompt.attempt > 1 or self._stored == (now := (ctx.session, ctx.model.info.name)):
            return
        self._stored, a = now, self._arguments
        flags = {**a.flags, "model_name": self._model, **({"base_url": a.base_url} if a.base_url else {})}
        flags = _for_model(flags, ctx.model.info.name) | {"model_name": ctx.model.info.name}
        left_out = _NEVER_KEPT | (set() if a.handler == "chat.main" else _FOR_ONE_TASK)
        kept, withheld = _without_secrets({k: _absolute(k, v) for k, v in flags.items() if k not in left_out}, ctx)
        text = json.dumps({"format": FORMAT, "flags": kept, "withheld": withheld})
        try:
            await asyncio.to_thread(write_whole, _file_of(Workspace.at(a.workspace_path), ctx.session), text)
        except OSError as error:
            ctx.emit(Notice(f"This session's flags could not be stored ({error.strerror}). Give them again to resume."))


def resume(arguments: Namespace) -> tuple[SessionLog, str]:
    """Give `arguments` the session's id, and whatever of its own they do not override. Also return what to say."""
    workspace = Workspace.at(arguments.workspace_path)
    log = SessionLog(workspace, find_session(workspace, arguments.session))
    with log.locked():
        arguments.session, arguments.workdir = log.id, arguments.workdir or log.workdir()
    stored, withheld = _read(_file_of(workspace, log.id))
    withheld = {key: names for key, names in withheld.items() if key not in arguments.flags}
    flags = _still_wanted(stored, arguments)
    if "base_url" in withheld and not arguments.base_url:  # Its requests would go to another server.
        flags = {key: value for key, value in flags.items() if key not in ("model_name", *_FOR_ONE_MODEL)}
    gone = [path for key in _PATHS & flags.keys() for path in _listed(flags[key]) if not _exists(path)]
    flags = {key: rest for key, value in flags.items() if (rest := _less(value, gone)) not in (None, [])}
    _apply(flags, arguments)

    sentences = [f"Resumed, with {one_line(shlex.join(_as_words(flags)), 600)}." if flags else "Resumed."]
    if lacking := [name for names in withheld.values() for name in names]:
        sentences.append(f"Not stored, so give it again if it is needed: {', '.join(lacking)}.")
    if gone:
        sentences.append(f"Left out, since it is gone: {', '.join(gone)}.")
    return log, " ".join(sentences)


def _still_wanted(stored: Values, arguments: Namespace) -> Values:
    left_out = set(arguments.flags)
    if arguments.handler != "chat.main":
        left_out |= _FOR_ONE_TASK | {option.key for option in GROUPS["chat"]}
    if left_out & _APPROVAL:
        left_out |= _APPROVAL
    flags = _for_model(stored, arguments.flags.get("model_name"))
    return {key: value for key, value in flags.items() if key in OPTIONS and key not in left_out}


def _apply(flags: Values, arguments: Namespace) -> None:
    """A server and a key that the settings give for another provider's model are not used for this one."""
    if arguments.model_name and not _is_same_provider(
        flags.get("model_name", arguments.model_name), arguments.model_name
    ):
        vars(arguments).update({key: arguments.flags.get(key) for key in FOR_ONE_PROVIDER})
    arguments.flags = {**flags, **arguments.flags}
    vars(arguments).update(flags, **({"approve": False} if flags.get("no_approve") else {}))


def _read(path: Path) -> tuple[Values, dict[str, list[str]]]:
    try:
        stored = json.loads(path.read_bytes())
        refuse_newer(path, stored["format"], FORMAT)
        return dict(stored["flags"]), dict(stored["withheld"])
    except FileNotFoundError:
        return {}, {}
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} cannot be read. Remove it, and give the session's flags again.") from error


def _for_model(flags: Values, name: str | None) -> Values:
    """Less those that described another model, or named another provider's server."""
    old = flags.get("model_name", name)
    if name in (None, old):
        return flags
    stale = _FOR_ONE_MODEL | (set() if _is_same_provider(str(name), str(old)) else FOR_ONE_PROVIDER)
    return {key: value for key, value in flags.items() if key not in stale}


def _is_same_provider(name: str, other: str) -> bool:
    """A name without a provider may be any's."""
    return "/" not in name or "/" not in other or name.partition("/")[0] == other.partition("/")[0]


def _without_secrets(flags: Values, ctx: RunContext) -> tuple[Values, dict[str, list[str]]]:
    """Also return, by setting, how to name to the user what was withheld."""
    kept: Values = {}
    withheld: dict[str, list[str]] = {}
    for key, value in flags.items():
        secret = [item for item in _listed(value) if _is_withheld(key, item, ctx)]
        if (rest := _less(value, secret)) not in (None, []):
            kept[key] = rest
        for item in secret:
            detail = {
                "env": item.partition("=")[0],
                "request_option": item.partition("=")[0],
                "header": re.split("[:= ]", item)[0],
                "sandbox": item,
            }.get(key, "")
            withheld.setdefault(key, []).append(f"--{OPTIONS[key].name} {detail}".strip())
    return kept, withheld


def _is_withheld(key: str, item: object, ctx: RunContext) -> bool:
    """Running with no sandbox is no secret, but has to be asked for each time."""
    if not isinstance(item, str):
        return False
    if key == "base_url" and ("@" in urlsplit(item).netloc or urlsplit(item).query):
        return True
    if key == "env" and "=" in item and is_secret_name(item.partition("=")[0]):
        return True
    return key in ("api_key", "header") or (key, item) == ("sandbox", "none") or ctx.mask(item) != item


def _absolute(key: str, value: object) -> object:
    if key not in _PATHS:
        return value
    paths = [os.path.abspath(os.path.expanduser(str(path))) for path in _listed(value)]
    return paths if isinstance(value, list) else paths[0]


def _exists(path: str) -> bool:
    return os.path.exists(path.removesuffix(":ro").removesuffix(":rw"))


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _less(value: object, unwanted: list[str]) -> object:
    if isinstance(value, list):
        return [item for item in value if item not in unwanted]
    return None if value in unwanted else value


def _as_words(flags: Values) -> list[str]:
    words = []
    for key, value in flags.items():
        option = OPTIONS[key]
        for item in value if option.many else [value]:
            text = ("on" if item else "off") if isinstance(item, bool) else ",".join(map(str, _listed(item)))
            words += [f"--{option.name}", text] if option.metavar else [f"--{option.name}"]
    return words
