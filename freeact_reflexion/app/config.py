"""Fills in what the flags left out: from the environment, `.env`, `./freeact.toml`, then the user's TOML file."""

import os
from argparse import Namespace
from pathlib import Path

import platformdirs

from ..storage import settings, trust
from .consent import Consent, ServerConsent
from .options import FOR_ONE_PROVIDER, OPTIONS
from .project_files import ProjectFile, is_project
from .settings_files import Values, from_toml, from_variables


def user_file() -> Path:
    return platformdirs.user_config_path("freeact-reflexion") / "config.toml"


def is_server(arguments: Namespace) -> bool:
    """Whether the command speaks a protocol on standard input and output."""
    return bool(arguments.handler.startswith("serve_"))


def complete(arguments: Namespace, may_ask: bool) -> set[str]:
    """Return the settings that have a value from anywhere. `arguments.flags` keeps those of the command line.

    A server is never asked. Its `arguments.notices` say what was ignored, for a host that hides standard error.
    """
    consent = _consent(arguments, may_ask)
    flags = {key: value for key in OPTIONS if (value := getattr(arguments, key, None)) is not None}
    environment, users = from_variables(os.environ, flags), {}
    if user_file().is_file() and consent.allows_loading(user_file(), {}, ""):
        users = from_toml(trust.read_unchecked(user_file()), user_file())
    layers = [flags, environment, users]
    in_force = _merged(*layers)
    settings.leave_out(None)
    if not in_force["no_project_settings"]:
        dotenv, toml = ProjectFile(settings.dotenv_path()), ProjectFile(settings.toml_path())
        # Whether a setting is powerful can depend on others, whichever of them end up being obeyed.
        sources = [in_force, dotenv.values, toml.values]
        settings.leave_out(dotenv.refused(sources, consent))
        project = toml.without(toml.refused(sources, consent))
        variables = {**settings.from_dotenv(), **{name: value for name, value in os.environ.items() if value}}
        layers = [flags, from_variables(variables, flags), project, users]
    vars(arguments).update(_merged(*layers), flags=flags)
    if arguments.mcp_config and Path(arguments.mcp_config).is_file():
        is_users_choice = arguments.mcp_config == in_force["mcp_config"]
        if not _allows_mcp_file(Path(arguments.mcp_config), is_users_choice, consent) and is_server(arguments):
            arguments.mcp_config = None
    return {key for layer in layers for key in layer}


def add_flags(arguments: Namespace, flags: Values) -> None:
    """For flags that a command can tell from other words only after `complete`."""
    vars(arguments).update(_merged(flags, {key: value for key, value in vars(arguments).items() if value is not None}))


def _consent(arguments: Namespace, may_ask: bool) -> Consent:
    if not is_server(arguments):
        return Consent(arguments.trust_settings, may_ask)
    if arguments.trust_settings:
        # The flag covers the folder that the server started in, and no other file or later folder.
        arguments.trusted_folder, arguments.trust_settings = Path.cwd(), False
    consent = ServerConsent(getattr(arguments, "trusted_folder", None) == Path.cwd(), may_ask=False)
    arguments.notices = consent.notices
    return consent


def _allows_mcp_file(path: Path, is_users_choice: bool, consent: Consent) -> bool:
    """Where a folder's settings name the file, consent to those covers it.

    A host passes the same flag in every folder, so a server cannot take that as consent to a file of this folder.
    """
    content = trust.read_unchecked(path)
    if not consent.allows_loading(path, {}, content):
        return False
    in_project = is_project(Path.cwd()) and Path.cwd() in (*path.absolute().parents, *path.resolve().parents)
    in_doubt = isinstance(consent, ServerConsent) and is_users_choice and (in_project or not path.is_absolute())
    return consent.allows_powers(path.absolute(), {"the MCP servers": []} if in_doubt else {}, content)


def _merged(*given: Values) -> Values:
    """Every setting, from the first of these that has it."""
    layers = [{**layer, "approve": False} if layer.get("no_approve") else dict(layer) for layer in given]
    _keep_servers_apart(layers)
    defaults: Values = {key: [] if option.many else option.default for key, option in OPTIONS.items()}
    return {key: next(layer[key] for layer in (*layers, defaults) if key in layer) for key in OPTIONS}


def _keep_servers_apart(layers: list[Values]) -> None:
    """A server and a key that were set beside one provider's model must not be used for another's."""
    naming = [layer for layer in layers if "model_name" in layer]
    providers = [layer["model_name"].partition("/")[0] if "/" in layer["model_name"] else "" for layer in naming]
    for layer, provider in zip(naming, providers, strict=True):
        if provider and providers[0] and provider != providers[0]:
            for key in FOR_ONE_PROVIDER:
                layer.pop(key, None)
