"""The answer to `initialize`. The protocol's library takes a second to import, so the first one does without it."""

from importlib.metadata import version

from .pipes import Message, Pipes

PROGRAM = "freeact-reflexion"
PROTOCOL_VERSION = 1


def introduction() -> Message:
    """We speak one version, which is therefore the answer to whichever the client asks for."""
    return {
        "protocolVersion": PROTOCOL_VERSION,
        "agentInfo": {"name": PROGRAM, "version": version(PROGRAM)},
        "authMethods": [],
        "agentCapabilities": {
            "loadSession": True,
            "promptCapabilities": {"image": True, "embeddedContext": True, "audio": False},
            "mcpCapabilities": {"http": True, "sse": True},
            "sessionCapabilities": {"list": {}, "resume": {}, "close": {}},
        },
    }


async def answer_initialize(pipes: Pipes) -> None:
    """Any other first message is left for the library."""
    message = await pipes.receive()
    params = message and message.get("method") == "initialize" and "id" in message and message.get("params")
    if message and isinstance(params, dict) and isinstance(params.get("protocolVersion"), int):
        await pipes.send({"jsonrpc": "2.0", "id": message["id"], "result": introduction()})
    else:
        pipes.put_back(message)
