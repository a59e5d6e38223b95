"""What the native sandbox would leave in reach. The operating system grants whole folders, and hides nothing."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from ..storage import settings, trust
from ..storage.workspace import StrPath, Workspace
from .backends.native import readable_roots
from .private_paths import host_programs
from .spec import Mount

_SUBJECT = "in reach of the native sandbox"


def host_settings(workspace: Workspace, libraries: Iterable[Path], mcp_config: StrPath | None) -> list[Path]:
    """What steers the host from outside the workspace, and so is hidden where that is possible."""
    mcp_files = [Path(mcp_config).expanduser().resolve()] if mcp_config else []
    return [*mcp_files, *(path for path in libraries if workspace.root not in path.parents)]


def exposed_paths(private: Sequence[Path], grants: Sequence[Mount], workspace: Workspace) -> list[Path]:
    writable = {grant.path for grant in grants if not grant.read_only}
    system = set(readable_roots())
    return [
        *private,
        *(path for path in host_programs() if writable & {path, *path.parents}),
        *(path for path in (workspace.root, settings.dotenv_path()) if path.exists() and system & set(path.parents)),
    ]


def is_accepted(path: Path) -> bool:
    """Whether the user has said yes to this path at a terminal."""
    return bool(trust.consent(path, _SUBJECT))


def accept(path: Path) -> None:
    trust.record_consent(path, _SUBJECT, True)
