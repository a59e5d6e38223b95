"""Downloads a model's files into the Hugging Face cache, so that a broken download resumes and damage is noticed.

The hub's client throws a partial file away, and checks only the size of a whole one. So the bytes are fetched here,
and the client only links them into its cache. Importing this needs the `local` or the `recall` extra.
"""

import hashlib
import re
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from pathlib import Path

import httpx2
import huggingface_hub as hub
from filelock import FileLock
from huggingface_hub import constants
from huggingface_hub.file_download import repo_folder_name
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

# A download is given up after this many tries in a row that get no further.
MAX_IDLE_TRIES = 4
PAUSE_SECONDS = 1.0
# The checksum keeps up with the download in steps of this size, so that no long wait follows it.
CHECKSUM_STEP_BYTES = 2**23


@dataclass(frozen=True)
class HubFile:
    """A file of a model on the hub. Its `etag` is its checksum, and its name in the cache."""

    model: str
    name: str
    revision: str | None
    token: str | None = field(repr=False)
    commit: str
    etag: str
    size: int

    @classmethod
    def look_up(cls, model: str, name: str, revision: str | None = None, token: str | None = None) -> "HubFile":
        url = hub.hf_hub_url(model, name, revision=revision)
        found = hub.get_hf_file_metadata(url, token=token, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        if not (found.commit_hash and found.size is not None and found.etag and re.fullmatch(r"[\w-]+", found.etag)):
            raise OSError(f"{constants.ENDPOINT} does not describe {name} as a model hub would")
        return cls(model, name, revision, token, found.commit_hash, found.etag, found.size)

    def bytes_here(self) -> int:
        return self.size if self._is_cached() else min(self.size, _size_of(self._partial))

    def fetch(self, on_progress: Callable[[int], None] = lambda count: None) -> Path:
        """Return the file's place in the cache. `on_progress` gets the number of its bytes that are here."""
        locks = Path(constants.HF_HUB_CACHE, ".locks", self._repository)
        with FileLock(locks / f"{self.etag}.download.lock"):
            if not self._is_cached():
                self._download(on_progress)
            path = Path(hub.hf_hub_download(self.model, self.name, revision=self.revision, token=self.token))
            if not path.is_symlink():  # Where links cannot be made, as on Windows, the client has made a copy.
                self._blob.unlink(missing_ok=True)
        return path

    @property
    def _repository(self) -> str:
        return repo_folder_name(repo_id=self.model, repo_type="model")

    @property
    def _blob(self) -> Path:
        return Path(constants.HF_HUB_CACHE, self._repository, "blobs", self.etag)

    @property
    def _partial(self) -> Path:
        return self._blob.with_suffix(".resumable.incomplete")

    def _is_cached(self) -> bool:
        linked = hub.try_to_load_from_cache(self.model, self.name, revision=self.commit)
        return isinstance(linked, str) or self._blob.exists()

    def _download(self, on_progress: Callable[[int], None]) -> None:
        self._partial.parent.mkdir(parents=True, exist_ok=True)
        for _ in range(2):  # What an earlier download left may be what is damaged.
            self._partial.touch()
            checksum = _Checksum(self._partial, self.etag, self.size)
            self._complete_partial(checksum, on_progress)
            if _size_of(self._partial) == self.size and checksum.matches():
                self._partial.replace(self._blob)
                return
            self._partial.unlink()
        raise OSError(f"{self.name} arrived damaged twice: it does not match the hub's checksum")

    def _complete_partial(self, checksum: "_Checksum", on_progress: Callable[[int], None]) -> None:
        furthest, idle_tries = _size_of(self._partial), 0
        while _size_of(self._partial) < self.size:
            try:
                self._append_rest(checksum, on_progress)
                cause = "the hub sent only a part"
            except httpx2.TransportError as error:
                cause = str(error) or type(error).__name__
            except httpx2.HTTPStatusError as error:
                cause = f"the hub answered {error.response.status_code} {error.response.reason_phrase}"
            if _size_of(self._partial) > furthest:
                furthest, idle_tries = _size_of(self._partial), 0
            elif (idle_tries := idle_tries + 1) < MAX_IDLE_TRIES:
                time.sleep(PAUSE_SECONDS)
            else:
                raise OSError(f"{self.name}: {cause}")

    def _append_rest(self, checksum: "_Checksum", on_progress: Callable[[int], None]) -> None:
        url = hub.hf_hub_url(self.model, self.name, revision=self.revision)
        headers = {**build_hf_headers(token=self.token), "Accept-Encoding": "identity"}
        if start := _size_of(self._partial):
            headers["Range"] = f"bytes={start}-"
        timeout = constants.HF_HUB_DOWNLOAD_TIMEOUT
        with hub.get_session().stream("GET", url, headers=headers, timeout=timeout, follow_redirects=True) as response:
            response.raise_for_status()
            is_rest = response.status_code == HTTPStatus.PARTIAL_CONTENT
            if not is_rest:  # A server may ignore the range, and send the whole file.
                checksum.start_over()
            with self._partial.open("ab" if is_rest else "wb") as file:
                for chunk in response.iter_bytes():
                    file.write(chunk)
                    file.flush()  # The process may be killed at any moment.
                    on_progress(min(file.tell(), self.size))
                    if file.tell() > self.size:
                        return
                    if file.tell() - checksum.bytes_read >= CHECKSUM_STEP_BYTES:
                        checksum.catch_up()


def fetch_all(files: Sequence[HubFile], on_progress: Callable[[int, int], None]) -> list[Path]:
    """`on_progress` gets the number of their bytes that are here, and that of all their bytes."""
    here, total = {file: file.bytes_here() for file in files}, sum(file.size for file in files)

    def report(file: HubFile, count: int) -> None:
        here[file] = count
        on_progress(sum(here.values()), total)

    on_progress(sum(here.values()), total)
    return [file.fetch(partial(report, file)) for file in files]


def discard_damaged(paths: Iterable[Path]) -> list[str]:
    """Delete those of the cache's files that no longer match their checksum, and return their names."""
    damaged = []
    for path in filter(Path.is_symlink, paths):
        blob = path.parent / path.readlink()
        if not (blob.exists() and _Checksum(blob, blob.name, _size_of(blob)).matches()):
            blob.unlink(missing_ok=True)
            path.unlink(missing_ok=True)
            damaged.append(path.name)
    return damaged


class _Checksum:
    """The checksum of a file that may still be growing to `size`.

    The hub gives a large file's SHA-256, and a small one's id in git. A mirror may give its SHA-1, or none.
    """

    def __init__(self, path: Path, etag: str, size: int) -> None:
        self._path = path
        self._etag = etag
        self._size = size
        self.start_over()

    def start_over(self) -> None:
        self.bytes_read = 0
        self._hashes = []
        if re.fullmatch("[0-9a-f]{64}", self._etag):
            self._hashes = [hashlib.sha256()]
        elif re.fullmatch("[0-9a-f]{40}", self._etag):
            self._hashes = [hashlib.sha1(b"blob %d\0" % self._size), hashlib.sha1()]

    def catch_up(self) -> None:
        with self._path.open("rb") as file:
            file.seek(self.bytes_read)
            while chunk := file.read(2**20):
                self.bytes_read += len(chunk)
                for each in self._hashes:
                    each.update(chunk)

    def matches(self) -> bool:
        if not self._hashes:
            return True
        self.catch_up()
        return any(each.hexdigest() == self._etag for each in self._hashes)


def _size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
