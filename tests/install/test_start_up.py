"""What a plain `run` loads."""

from support import cli, code

OWN = ["serve", "telemetry", "tools.served_turn", "tools.subagents", "sandbox.value_format", "sessions.input_use"]
LIBRARIES = ["acp", "mcp", "opentelemetry", "nest_asyncio2", "numpy", "pandas", "pyarrow"]


def test_a_plain_run_loads_no_feature_that_it_does_not_use(provider, docker):
    flags = provider.play(lambda body: "Mango." if len(body["messages"]) > 2 else code("6 * 7"))
    result = cli("run", "Go.", *flags, "--sandbox", docker, env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.stdout.strip() == "Mango."
    assert "freeact_reflexion.agent" in loaded
    assert not loaded & {*LIBRARIES, *(f"freeact_reflexion.{name}" for name in OWN)}
