"""Every setting, as data. Each can be a flag, a `FREEACT_` variable or a key in a TOML file."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

MAX_DIGITS = 100


class Option(NamedTuple):
    """A switch has no `metavar`. One with `many` may be repeated."""

    name: str
    metavar: str
    help: str
    convert: Callable[[str], Any] = str
    default: Any = None
    many: bool = False

    @property
    def key(self) -> str:
        return self.name.replace("-", "_")


def one_of(*choices: str) -> Callable[[str], str]:
    def convert(text: str) -> str:
        if text not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return text

    return convert


def number(kind: Callable[[str], float], least: float) -> Callable[[str], float]:
    def convert(text: str) -> float:
        if len(text) > MAX_DIGITS:
            raise ValueError(f"a number of at most {MAX_DIGITS} digits")
        try:
            if least <= (value := kind(text)) < float("inf"):
                return value
        except ValueError:
            pass
        raise ValueError(f"a {'whole ' * (kind is int)}number" + f" of at least {least:g}" * (least >= 0))

    return convert


def price(text: str) -> tuple[float, ...]:
    try:
        read, written = map(number(float, 0), text.split(","))
    except ValueError:
        raise ValueError(f"two prices of at most {MAX_DIGITS} digits, such as 2.5,10") from None
    return read, written


def switch(text: str) -> bool:
    return one_of("true", "false", "1", "0", "yes", "no", "on", "off")(text.lower()) in ("true", "1", "yes", "on")


def collector_url(text: str) -> str | bool:
    """A key is refused here, since the URL is shown and stored. It belongs in a header."""
    from urllib.parse import urlsplit  # `--help` does without it.

    if text.lower() == "off":
        return False
    with contextlib.suppress(ValueError):
        url = urlsplit(text)
        is_plain = text.isprintable() and set(text).isdisjoint("@?# ")
        if is_plain and url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return text
    raise ValueError("off, or a URL such as http://localhost:4318, with no password or query")


# These belong to one provider, and must not reach another.
FOR_ONE_PROVIDER = {"base_url", "api_key", "header", "request_option"}

COUNT, AMOUNT = number(int, 1), number(float, 1e-6)

# fmt: off
GROUPS = {
    "model": [
        Option("model-name", "NAME", "PROVIDER/ID, with anthropic, gemini, openai, ollama, openrouter, azure, bedrock, "
               "vertex, deepseek, qwen or local (default: the first provider whose key is set, else the embedded "
               "model)"),
        Option("base-url", "URL", "the server; with openai/NAME, any that speaks Chat Completions"),
        Option("api-key", "KEY", "the key, if it is not in the environment or .env"),
        Option("reflector-model", "NAME", "the model for critiques, judging and skills (default: the acting model)"),
        Option("sub-model", "NAME", "the model behind llm, llm_map and subagent (default: the acting model)"),
        Option("actions", "FORM", "tool or fenced: how the model writes actions", one_of("tool", "fenced")),
        Option("vision", "on|off", "whether the model is shown plots (default: by provider)", switch),
        Option("small", "on|off", "whether the model is coached as a small one (default: on for local/)", switch),
        Option("temperature", "T", "the sampling temperature", number(float, 0)),
        Option("max-tokens", "N", "the longest reply", COUNT),
        Option("reasoning-effort", "LEVEL", "how much it thinks: none, minimal, low, medium, high, xhigh or max",
               str.lower),
        Option("header", "NAME:VALUE", "a header to send with each request", many=True),
        Option("request-option", "NAME=VALUE", "a field to set in each request, such as top_p=0.9", many=True),
        Option("context-window", "N", "the model's window in tokens, where it is not known; it sets Ollama's", COUNT),
        Option("price", "IN,OUT", "US dollars for a million tokens, where they are not known", price),
    ],
    "workspace": [
        Option("workspace-path", "DIR", "where lessons, skills and sessions are kept", default="workspace"),
        Option("skills-dir", "DIR", "another library of skills", many=True),
    ],
    "sandbox": [
        Option("workdir", "DIR", "the working folder (default: files/ in the workspace)"),
        Option("sandbox", "KIND", "auto, docker, native or none", one_of("auto", "docker", "native", "none"), "auto"),
        Option("ipybox-tag", "IMAGE", "the Docker image"),
        Option("python", "PATH", "the project's own Python, for the kernel and the check, in the native sandbox"),
        Option("setup", "COMMAND", "prepares the Docker sandbox once, such as: pip install -e ."),
        Option("network", "on|off", "whether code can reach the network (default: on)", switch, True),
        Option("env", "NAME[=VALUE]", "a variable to let into the sandbox", many=True),
        Option("mount", "PATH[:ro]", "more files to let the sandbox reach", many=True),
        Option("mcp-config", "FILE", "a JSON file of mcpServers"),
        Option("memory-limit", "SIZE", "the sandbox's memory", default="4g"),
        Option("cpus", "N", "the sandbox's CPUs, in Docker (default: up to 4)", AMOUNT),
        Option("max-processes", "N", "the sandbox's processes, in Docker", COUNT, 512),
        Option("step-timeout", "SECONDS", "the longest action or check", AMOUNT, 120),
        Option("expose-private", "", "accept that the native sandbox cannot hide a .env file or the workspace"),
    ],
    "turn": [
        Option("check", "COMMAND", "verifies the work, in the sandbox, with the answer on standard input", many=True),
        Option("judge", "", "have a model judge each attempt too"),
        Option("protect", "PATH", "a file, folder or glob that an attempt must not alter; PATH:add allows new files",
               many=True),
        Option("attempts", "N", "the most attempts at a task (default: 1, or 3 with a verifier)", COUNT),
        Option("strategy", "NAME", "retry, reflexion, eval-refine, tests, best-of or package.module:Class",
               default="reflexion"),
        Option("lint", "COMMAND", "for the tests strategy: a linter to gate on", many=True),
        Option("rotate-model", "NAME", "for the tests strategy: a model for later attempts", many=True),
        Option("max-steps", "N", "actions in an attempt", COUNT, 30),
        Option("max-cost", "USD", "the most that a turn may cost", AMOUNT),
        Option("max-total-tokens", "N", "the most tokens that a turn may use", COUNT),
        Option("system-extension", "FILE", "text to add to the system prompt"),
        Option("skill-modules", "MODULE", "show the model this module's source", many=True),
        Option("no-reflect", "", "write no critiques"),
        Option("no-memory", "", "read and write no rules or lessons"),
        Option("no-skills", "", "read and write no saved skills"),
        Option("otel-endpoint", "URL", "send traces to this OpenTelemetry collector, by OTLP over HTTP (default: off)",
               collector_url),
    ],
    "project": [
        Option("no-project-settings", "", "ignore this folder's freeact.toml and .env"),
    ],
    "chat": [
        Option("approve", "", "ask before each action and host tool call (the default with --sandbox none)"),
        Option("no-approve", "", "do not ask"),
        Option("confirm", "", "ask whether each attempt's answer is right"),
    ],
}
# fmt: on
OPTIONS = {option.key: option for group in GROUPS.values() for option in group}
