"""Gives a sandbox the project's own packages: through its Python in `native`, or a setup command in Docker."""

import asyncio
import contextlib
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..common.masking import Masker
from ..errors import InputError, SandboxError
from ..events import Emit, Notice
from ..storage.workspace import StrPath
from .backends.choosing import SandboxKind, needed_sandbox
from .backends.docker import DockerBackend
from .project_python import ProjectPython
from .spec import Backend, SandboxSpec

MAX_COMMAND = 100_000


class ProjectEnvironment:
    """With both a `python` and a `setup`, the backend uses its own, so one settings file can serve both."""

    def __init__(self, python: StrPath | None, setup: str | None, emit: Emit) -> None:
        if not isinstance(python, str | os.PathLike | None):
            raise InputError(f"python= takes the path of an interpreter, not {python!r}.")
        if setup is not None and not (isinstance(setup, str) and setup.strip() and "\0" not in setup):
            raise InputError("The setup takes a shell command, such as `pip install -e .`.")
        if setup and len(setup) > MAX_COMMAND:
            raise InputError(f"The setup command is over {MAX_COMMAND:,} characters. Put it in a script.")
        self._python = python
        self._setup = setup
        self._emit = emit

    def sandbox_for(self, kind: SandboxKind) -> SandboxKind:
        needed = needed_sandbox(self._python is not None, bool(self._setup))
        if needed == "native" and kind == "docker":
            raise InputError(
                "--python names an interpreter of this machine, which a container cannot run. "
                "Pass --sandbox native, or install the project's packages with --setup."
            )
        if needed == "docker" and kind in ("native", "none"):
            raise InputError(
                "--setup prepares a Docker sandbox. Pass --sandbox docker, "
                "or prepare a virtual environment yourself and name it with --python."
            )
        if kind != "auto":
            return kind
        if needed == "native":
            self._emit(Notice("Using the native sandbox, since Docker cannot run the project's own Python."))
        return needed

    async def prepare(self, backend: Backend, spec: SandboxSpec, mask: Masker) -> SandboxSpec:
        if self._setup and self._python is not None:
            unused = "--python is not used in Docker" if backend.name == "docker" else "--setup is only used in Docker"
            self._emit(Notice(f"{unused}."))
        if isinstance(backend, DockerBackend) and self._setup:
            from .setup_command import set_up

            return replace(spec, setup=await set_up(self._setup, backend, spec, mask, self._emit))
        if self._python is not None:
            from .lent_packages import lend

            python = ProjectPython.at(self._python)
            await asyncio.to_thread(lend, python, spec.packages, self._emit)
            return replace(spec, python=python)
        self._point_out(spec)
        return spec

    @contextlib.contextmanager
    def explaining_failure(self, spec: SandboxSpec) -> Iterator[None]:
        """If the first kernel does not start on the project's packages, they are the likely cause."""
        try:
            yield
        except SandboxError as error:
            if not (spec.python or spec.setup):
                raise
            cause = spec.python.executable if spec.python else "what the setup command installed"
            raise InputError(f"The kernel does not start on {cause}. {error}") from error

    def _point_out(self, spec: SandboxSpec) -> None:
        assert spec.workdir
        for folder in (spec.workdir / ".venv", spec.workdir / "venv"):
            if os.path.lexists(folder / "pyvenv.cfg") or os.path.lexists(folder / "bin/python"):
                shown = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
                self._emit(
                    Notice(
                        f"The sandbox does not use {shown}. For the project's packages, "
                        f"pass --python {shown}/bin/python, or --setup COMMAND in Docker."
                    )
                )
                return
