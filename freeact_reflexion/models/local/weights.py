"""Finds a local model's files, and downloads those that are missing. Runs in the model's process."""

import contextlib
import json
import time
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub.errors import HfHubHTTPError, HFValidationError

from ...common.progress import bytes_of, size
from ...common.text import one_line
from ...errors import InputError, ModelError
from ...storage.hub_files import HubFile, discard_damaged, fetch_all

_WANTED = ["*.json", "*.safetensors", "*.jinja", "tokenizer.model"]
_UNWANTED = ["*/*", "consolidated*"]
_REPORT_SECONDS = 0.2


class ModelFiles:
    """`advice` says how to do without a local model."""

    def __init__(self, model_id: str, token: str | None, advice: str) -> None:
        self._advice = advice
        self._model_id = model_id
        self._token = token
        self._missing: list[HubFile] = []
        self._cached_weights: list[Path] = []
        self.folder: Path | None = None

    def locate(self) -> None:
        """Set `folder` if the model is here. Otherwise make sure that the hub has it."""
        if self.folder or self._missing:
            return
        given = Path(self._model_id).expanduser()
        if given.is_dir():
            if not _is_whole(given):
                raise InputError(
                    f"{given} is not a model: it needs config.json, tokenizer.json and safetensors weights."
                )
            self.folder = given.resolve()
            return
        with contextlib.suppress(OSError, ValueError):
            cached = Path(
                hub.snapshot_download(
                    self._model_id, local_files_only=True, allow_patterns=_WANTED, ignore_patterns=_UNWANTED
                )
            )
            # The weights take seconds to check, so that waits until they are to be read.
            weights = set(cached.glob("*.safetensors"))
            others = [path for path in cached.iterdir() if _is_wanted(path.name) and path not in weights]
            self._cached_weights = sorted(weights)
            if not discard_damaged(others) and _is_whole(cached):
                self.folder = cached
                return
        self._missing = self._list_files()

    def weight_bytes(self) -> int:
        if self.folder:
            return sum(path.stat().st_size for path in self.folder.glob("*.safetensors") if _is_wanted(path.name))
        return sum(file.size for file in self._missing if file.name.endswith(".safetensors"))

    def disk_needs(self) -> dict[Path, int]:
        """The bytes that are still to be downloaded, by the folder that they go to."""
        if self.folder:
            return {}
        return {Path(hub.constants.HF_HUB_CACHE): sum(file.size - file.bytes_here() for file in self._missing)}

    def fetch(self, say: Callable[[str, Any], None]) -> Path:
        """Return the folder, once its files are whole. Those from the hub are checked against their checksums."""
        if self._cached_weights:
            say("stage", {"label": "Checking the download", "once": True})
        if damaged := discard_damaged(self._cached_weights):
            say("notice", f"The cached copy of {', '.join(damaged)} is damaged, and is downloaded again.")
            self.folder = None
            self._missing = self._list_files()
        self._cached_weights = []
        self.folder = self.folder or self._download(say)
        return self.folder

    def _download(self, say: Callable[[str, Any], None]) -> Path:
        here, total = sum(file.bytes_here() for file in self._missing), sum(file.size for file in self._missing)
        reported = float("-inf")

        def report(done: int, total: int) -> None:
            nonlocal reported
            if time.monotonic() - reported > _REPORT_SECONDS:
                reported = time.monotonic()
                say("bytes", [done, total])

        what = f"Downloading {self._model_id}: {size(total)}, once."
        if here:
            what = f"Resuming the download of {self._model_id} at {bytes_of(here, total)}."
        say("notice", f"{what} If you stop it, the next run resumes. To skip the wait, {self._advice}.")
        say("stage", {"label": "Downloading", "once": True})
        try:
            paths = fetch_all(self._missing, report)
        except Exception as error:
            self._missing = []  # The hub may have changed by the next try.
            raise ModelError(
                f"The download of {self._model_id} failed ({one_line(str(error))}). "
                "Try again: it resumes where it stopped."
            ) from error
        return paths[-1].parent

    def _list_files(self) -> list[HubFile]:
        unknown = f"local/{self._model_id} is neither a folder nor a model that the hub lets you have. Check the name."
        try:
            # Like the download, this asks for the main branch: a mirror may lack the commit that the hub names for it.
            names = filter(_is_wanted, hub.list_repo_files(self._model_id, token=self._token))
            files = [HubFile.look_up(self._model_id, name, token=self._token) for name in names]
        except Exception as error:
            refusal = next((e for e in (error, error.__cause__) if isinstance(e, HfHubHTTPError)), None)
            if isinstance(error, HFValidationError) or (refusal and refusal.response.status_code in (401, 403, 404)):
                raise InputError(unknown) from error
            raise ModelError(
                f"The Hugging Face hub cannot be reached to fetch {self._model_id}. "
                "Check the network, or name a folder as local/PATH."
            ) from error
        if not any(file.name.endswith(".safetensors") for file in files):
            raise InputError(f"{self._model_id} has no safetensors weights, which a local model needs.")
        return files


def _is_wanted(name: str) -> bool:
    return any(fnmatch(name, each) for each in _WANTED) and not any(fnmatch(name, each) for each in _UNWANTED)


def _is_whole(folder: Path) -> bool:
    names = {"config.json", "tokenizer.json", "tokenizer_config.json"}
    index = folder / "model.safetensors.index.json"
    names |= set(json.loads(index.read_bytes())["weight_map"].values()) if index.exists() else {"model.safetensors"}
    return all((folder / name).exists() for name in names)
