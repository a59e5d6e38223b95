import contextlib
import os
import signal
import tempfile

import pytest
from hypothesis import HealthCheck, settings
from support import need, why_no_docker, why_no_native
from support.provider import Provider

from freeact_reflexion import CodeActAgent, ScriptedModel, execution_environment
from freeact_reflexion.models.presets import PROVIDERS
from freeact_reflexion.storage.settings import ACCOUNT_VARIABLES, MODEL_KEYS

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def apart_from_the_user(tmp_path_factory):
    """No key, server or setting of the person who runs the tests is in reach."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would hand down its deafness.
    home = tmp_path_factory.mktemp("home")
    urls = [provider.url_name for provider in PROVIDERS.values()]
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name in (*MODEL_KEYS, *ACCOUNT_VARIABLES, *urls, "NO_COLOR", "FORCE_COLOR") or name.startswith(
                ("FREEACT_", "AWS_")
            ):
                patch.delenv(name)
        patch.setenv("XDG_STATE_HOME", str(home / "state"))
        patch.setenv("XDG_CONFIG_HOME", str(home / "config"))
        patch.setenv("XDG_DATA_HOME", str(home / "data"))
        # Without these, the clouds' libraries would read the person's files, and ask a metadata server.
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS"):
            patch.setenv(name, str(home / "absent"))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        if why_no_docker():  # Or `--sandbox auto` would set about building the image.
            patch.setenv("DOCKER_HOST", f"unix://{home}/absent.sock")
        patch.chdir(home)
        yield home


@pytest.fixture(autouse=True)
def own_user_data(apart_from_the_user, monkeypatch):
    """What a test stores for all of a user's projects reaches no other test."""
    monkeypatch.setenv("XDG_DATA_HOME", tempfile.mkdtemp(prefix="data-", dir=apart_from_the_user))


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FREEACT_RECALL_MODEL", "off")  # Its own tests switch it on.
    return tmp_path


@pytest.fixture(scope="session")
def docker():
    need(why_no_docker())
    return "docker"


@pytest.fixture(scope="session")
def native():
    need(why_no_native())
    return "native"


@pytest.fixture(scope="session", params=["native", "docker"])
def backend(request):
    need(why_no_docker() if request.param == "docker" else why_no_native())
    return request.param


@pytest.fixture
def files(here):
    """The default working folder."""
    (here / "workspace/files").mkdir(parents=True, exist_ok=True)
    return here / "workspace/files"


@pytest.fixture
def kind(request):
    """The sandbox for this test: each in turn if it asks for `backend`, and otherwise the quickest."""
    for name in ("backend", "docker", "native"):
        if name in request.fixturenames:
            return request.getfixturevalue(name)
    return request.getfixturevalue("docker" if why_no_native() else "native")


@pytest.fixture
async def start(kind):
    """Starts environments that last until the test ends."""
    async with contextlib.AsyncExitStack() as exits:

        async def start(**options):
            return await exits.enter_async_context(execution_environment(**{"sandbox": kind, **options}))

        yield start


@pytest.fixture
async def env(start):
    return await start()


@pytest.fixture
def agent(env):
    """Makes an agent whose model plays the given replies."""

    def make(*replies, others=(), info=None, **options):
        script = replies[0] if replies and callable(replies[0]) else replies
        return CodeActAgent(ScriptedModel(script, others=others, info=info), env.executor, **options)

    return make


@pytest.fixture
def provider():
    with Provider() as server:
        yield server
    assert not server.complaints
