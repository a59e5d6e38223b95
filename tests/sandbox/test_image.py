"""Which image is used, and what a build does where parts of it cannot be had. CI builds the real images."""

import asyncio
import io
import re
import tarfile
from argparse import Namespace

import aiodocker
import pytest
from support import need, of_kind, why_no_docker
from support.wheels import make_wheel

from freeact_reflexion.cli.commands import doctor
from freeact_reflexion.common import progress
from freeact_reflexion.errors import SandboxError
from freeact_reflexion.events import Notice, Progress
from freeact_reflexion.programming.languages import language_named
from freeact_reflexion.sandbox.backends import image
from freeact_reflexion.sandbox.backends.build_steps import BuildSteps
from freeact_reflexion.sandbox.backends.recipe import DEFAULT_BASE, DEFAULT_TAG, FIRST_TAG, Recipe


class Engine:
    """Reports the steps of the Dockerfile as Docker does. A step fails if it installs one of the `absent`."""

    def __init__(self, *present, absent=()):
        self.images = self
        self.found = {name: {"Id": f"sha256:{number}"} for number, name in enumerate(present)}
        self.absent = absent
        self.built_with = {}

    async def inspect(self, name):
        if name not in self.found:
            raise aiodocker.DockerError(404, "No such image")
        return self.found[name]

    async def build(self, fileobj, tag, buildargs, labels, **_):
        with tarfile.open(fileobj=fileobj) as context:
            dockerfile = context.extractfile("Dockerfile").read().decode()
        steps = re.findall("^[A-Z]+ .*", dockerfile.replace("\\\n", ""), re.MULTILINE)
        for number, step in enumerate(steps, 1):
            yield {"stream": f"Step {number}/{len(steps)} : {step}"}
            installed = " ".join(buildargs.get(name, "") for name in re.findall(r"\$\{(\w+)", step)).split()
            for name in set(installed) & set(self.absent):
                yield {"stream": f"E: Unable to locate package {name}"}
                raise aiodocker.DockerError(0, "The command returned a non-zero code")
        self.built_with = buildargs
        self.found[tag] = self.found["sha256:new"] = {"Id": "sha256:new", "Config": {"Labels": labels}}


async def test_the_released_image_is_used_and_the_user_is_told_what_it_lacks(docker, start, monkeypatch):
    need(why_no_docker("javascript"))
    released = language_named("javascript").image  # It has the same packages.
    for module in (image, doctor):
        monkeypatch.setattr(module, "FIRST_TAG", released)
        monkeypatch.setattr(module, "DEFAULT_TAG", "freeact-test:absent")
    events = []
    env = await start(on_event=events.append)
    assert (await env.executor.execute("6 * 7")).text == "42"
    (notice,) = of_kind(events, Notice)
    assert f"image build --base {released}" in notice.text
    assert re.search(f"lacks .*scipy.* --base {released}`", await doctor._image(Namespace(ipybox_tag=None)))


async def test_installed_packages_outlast_adding_the_tools_to_the_released_image():
    engine = Engine(FIRST_TAG)
    built = await image.build(engine, Recipe(base=FIRST_TAG), lambda event: None)
    assert await image.first_id(engine, built) == "sha256:0"


@pytest.mark.parametrize(("tag", "has_tools"), [(None, True), (DEFAULT_TAG, True), (FIRST_TAG, False)])
async def test_an_image_of_ours_is_built_and_never_pulled(tag, has_tools):
    engine = Engine(DEFAULT_BASE)
    assert await image.obtain(engine, tag, lambda event: None) == "sha256:new"
    assert ("scipy" in engine.built_with["DATA_PACKAGES"]) == has_tools


@pytest.mark.parametrize(
    ("absent", "left_out"),
    [
        (["git"], ["SYSTEM_TOOLS"]),
        (["duckdb"], ["DATA_PACKAGES"]),
        (["duckdb", "git"], ["DATA_PACKAGES", "SYSTEM_TOOLS"]),
    ],
)
async def test_a_build_goes_on_without_tools_that_cannot_be_installed(absent, left_out):
    engine, events = Engine(DEFAULT_BASE, absent=absent), []
    await image.build(engine, Recipe(), events.append)
    assert [name for name in ("DATA_PACKAGES", "SYSTEM_TOOLS") if not engine.built_with[name]] == left_out
    assert [notice.text.split()[-1] for notice in of_kind(events, Notice)[1:]] == [f"{name})." for name in absent]


async def test_the_slow_steps_of_the_dockerfile_make_up_a_builds_progress_unless_they_are_cached():
    recipe, context = Recipe(system_packages=("rustc",)), io.BytesIO()
    recipe.write_context(context)
    steps, amounts = BuildSteps(recipe.arguments()), set()
    async for item in Engine().build(context, "tag", {}, {}):
        steps.read(item["stream"])
        if "/opt/sandbox ]" in item["stream"]:
            steps.read("---> Using cache")
        amounts.add(steps.done)
    steps.read("Step 16/16 : LABEL")
    assert len(amounts) == 4
    assert steps.done == steps.total


async def test_a_pull_is_said_to_be_done_once_and_is_reported_while_the_registry_is_quiet(monkeypatch):
    monkeypatch.setattr(progress, "TICK_SECONDS", 0.01)
    engine, events = Engine(), []

    async def pull(name, stream):
        yield {"status": "Pulling from library"}
        yield {"status": "Downloading", "id": "a", "progressDetail": {"current": 10**7, "total": 4 * 10**7}}
        while len(of_kind(events, Progress)) < 2:
            await asyncio.sleep(0.01)

    engine.pull = pull
    await image.obtain(engine, "theirs", events.append)
    assert "once" in events[0].text
    assert events[2].detail.endswith("10.0 of 40.0 MB")
    assert events[-1].done == events[-1].total


async def test_a_build_fails_without_what_a_language_needs():
    with pytest.raises(SandboxError, match="Unable to locate package rustc"):
        await image.build(
            Engine(DEFAULT_BASE, absent=["rustc"]), Recipe(system_packages=("rustc",)), lambda event: None
        )


def test_a_build_from_wheels_takes_the_tools_that_are_there_and_asks_no_server(here):
    for name in ("scikit_learn", "Jinja2", "other"):
        make_wheel(here, name, "1.0")
    arguments = Recipe(wheels=here).arguments()
    assert arguments["DATA_PACKAGES"] == "jinja2 scikit-learn"
    assert arguments["PIP_OPTIONS"] == "--no-index"
    assert arguments["SYSTEM_TOOLS"] == ""


@pytest.mark.parametrize(("wheel", "is_required"), [("pandas", False), ("pytest", True)])
def test_wheels_for_the_first_release_need_not_include_pytest(here, wheel, is_required):
    make_wheel(here, wheel, "9.0")
    context = io.BytesIO()
    Recipe(wheels=here).write_context(context)
    with tarfile.open(fileobj=context) as archive:
        assert (b"pytest" in archive.extractfile("inputs/requirements.txt").read()) == is_required
