"""The IPython shell, adapted to print results in order and to keep failures short."""

from __future__ import annotations

import contextlib
import importlib
import shutil
import subprocess
import sys
from types import CodeType
from typing import Any

from ipykernel.zmqshell import ZMQInteractiveShell
from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.formatters import DisplayFormatter
from traitlets import Type

from ..diagnostics import exceptions
from .display import is_plain, show
from .reloading import Reloader

SHELL = shutil.which("bash") or "/bin/sh"


class _Formatter(DisplayFormatter):
    def format(self, obj: Any, include: Any = None, exclude: Any = None) -> Any:
        return super().format(obj, include, [*(exclude or ()), "text/html"] if is_plain(obj) else exclude)


class _Results(DisplayHook):
    def set_parent(self, parent: Any) -> None:
        pass

    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, format_dict: dict[str, Any], md_dict: Any = None) -> None:
        show(format_dict)

    def log_output(self, format_dict: dict[str, Any]) -> None:
        pass

    def finish_displayhook(self) -> None:
        self._is_active = False

    def quiet(self) -> bool:
        """IPython looks for the closing semicolon in the history, which is not kept."""
        return bool(self.shell and self.shell.code.rstrip().endswith(";"))


class _Displays(DisplayPublisher):
    def set_parent(self, parent: Any) -> None:
        pass

    def publish(self, data: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        show(data)

    def clear_output(self, wait: bool = False) -> None:
        pass


class ActionShell(ZMQInteractiveShell):
    displayhook_class: Any = Type(_Results)
    display_pub_class: Any = Type(_Displays)
    failure: dict[str, Any] | None = None
    code = ""
    failed_commands = 0
    reloader: Reloader

    def init_display_formatter(self) -> None:
        formatter: Any = _Formatter(parent=self)
        self.display_formatter = formatter
        self.configurables.append(formatter)

    def init_magics(self) -> None:
        super().init_magics()
        self.register_magic_function(self._pip, "line", "pip")

    def init_events(self) -> None:
        super().init_events()
        self.events.register("post_run_cell", _disarm)

    def init_hooks(self) -> None:
        super().init_hooks()
        self.set_hook("show_in_pager", lambda shell, data, **_: print(_page(data)), 50)

    def init_virtualenv(self) -> None:
        pass

    def _tee(self, channel: str) -> Any:
        """IPython would keep a copy of everything printed."""
        return contextlib.nullcontext()

    async def run_code(self, code_obj: CodeType, result: Any = None, *, async_: bool = False) -> Any:
        """Run one top-level statement. The one before it may have edited a module."""
        self.reloader.before_statement(code_obj)
        return await super().run_code(code_obj, result, async_=async_)

    def ask_exit(self) -> None:
        raise SystemExit

    def system(self, cmd: str) -> None:
        """`!command`, with no terminal and no input to wait on."""
        self._run(self.var_expand(cmd, depth=1))

    def _pip(self, line: str) -> None:
        self._run(f"python -m pip {line}")

    def _run(self, command: str) -> None:
        code = subprocess.call([SHELL, "-c", command], stdin=subprocess.DEVNULL)
        self.user_ns["_exit_code"] = code
        importlib.invalidate_caches()
        if code:
            self.failed_commands += 1
            print(f"[exit status {code}]")

    def showtraceback(self, exc_tuple: Any = None, *args: Any, **kwargs: Any) -> None:
        error = (exc_tuple or sys.exc_info())[1]
        if error is not None and not (isinstance(error, SystemExit) and not error.code):
            self.failure = exceptions.describe(error, self.user_ns)

    def showsyntaxerror(self, *args: Any, **kwargs: Any) -> None:
        self.showtraceback()

    def showindentationerror(self) -> None:
        self.showtraceback()

    def show_usage_error(self, exc: BaseException) -> None:
        self.failure = exceptions.describe(exc, self.user_ns)


def _disarm(result: Any) -> None:
    """ipykernel goes on to call `str` on the exception, with no limit on how long that takes."""
    if result is not None and result.error_in_exec is not None:
        result.error_in_exec = RuntimeError()


def _page(data: Any) -> Any:
    return data.get("text/plain", "") if isinstance(data, dict) else data
