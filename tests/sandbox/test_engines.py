"""Engines that are set up otherwise than CI's: where they are found, and how a container is fitted to them."""

import hashlib
import json
import os
import sys
from pathlib import Path

import aiodocker
import pytest
from support import of_kind

from freeact_reflexion.events import Notice
from freeact_reflexion.sandbox.backends import docker as docker_backend
from freeact_reflexion.sandbox.backends.docker import NoEngineError, connect
from freeact_reflexion.sandbox.backends.engine_facts import (
    container_user,
    mount_settings,
    security_settings,
    unenforced_limits,
)
from freeact_reflexion.sandbox.backends.mountable_copy import mountable_copy

SECCOMP = "name=seccomp,profile=default"
# Part of what rootless Podman 4.3.1 reports. It ignores the limits that it claims.
PODMAN = {
    "BuildahVersion": "1.28.2",
    "Rootless": True,
    "SecurityOptions": [SECCOMP],
    "CgroupVersion": "1",
    **dict.fromkeys(("MemoryLimit", "CpuCfsQuota", "PidsLimit"), True),
}


def write_contexts(folder, current, **hosts):
    for name, host in hosts.items():
        meta = folder / "contexts/meta" / hashlib.sha256(name.encode()).hexdigest() / "meta.json"
        meta.parent.mkdir(parents=True)
        meta.write_text(json.dumps({"Name": name, "Endpoints": {"docker": {"Host": host}}}))
    (folder / "config.json").write_text(json.dumps({"currentContext": current}))


@pytest.fixture
def contexts(here, monkeypatch):
    """Contexts in the home folder and in `moved`. Each names a socket of its own, where no engine listens."""
    write_contexts(here / ".docker", "home", home=f"unix://{here}/home.sock")
    write_contexts(here / "moved", "first", first=f"unix://{here}/first.sock", second=f"unix://{here}/second.sock")
    monkeypatch.setattr(aiodocker.docker, "_sock_search_paths", [])
    monkeypatch.setenv("HOME", str(here))
    for name in ("DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("variables", "outcome"),
    [
        ({}, "home.sock"),
        ({"DOCKER_CONFIG": ""}, "home.sock"),
        ({"DOCKER_CONFIG": "moved"}, "first.sock"),
        ({"DOCKER_CONFIG": "moved", "DOCKER_CONTEXT": "second"}, "second.sock"),
        ({"DOCKER_CONFIG": "moved", "DOCKER_HOST": "unix://named.sock"}, "named.sock"),
        ({"DOCKER_CONFIG": "moved", "DOCKER_CONTEXT": "home"}, "moved, has no context 'home'"),
        ({"DOCKER_CONFIG": "moved", "DOCKER_CONTEXT": "default"}, "no Docker engine was found"),
        ({"DOCKER_CONFIG": "absent"}, "no Docker engine was found"),
    ],
)
async def test_the_engine_is_the_one_that_the_docker_command_would_use(contexts, monkeypatch, variables, outcome):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(NoEngineError, match=outcome):
        await connect()


@pytest.mark.parametrize(
    ("content", "outcome"),
    [
        (b'\xef\xbb\xbf{"currentContext": "second"}\r\n', "second.sock"),
        (b"\n", "no Docker engine was found"),
        (b"[]", "no Docker engine was found"),
        (b"{", "config.json is not JSON"),
        (b"\xff", "config.json is not JSON"),
    ],
)
async def test_an_odd_config_file_is_read_or_named(contexts, here, monkeypatch, content, outcome):
    (here / "moved/config.json").write_bytes(content)
    monkeypatch.setenv("DOCKER_CONFIG", "moved")
    with pytest.raises(NoEngineError, match=outcome):
        await connect()


@pytest.mark.parametrize(("variable", "folder"), [("HOME", ".docker"), ("DOCKER_CONFIG", "")])
async def test_a_context_leads_to_a_working_engine(docker, here, monkeypatch, variable, folder):
    write_contexts(here / folder, "mine", mine=os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock"))
    for name in ("DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv(variable, str(here))
    engine, facts = await connect()
    await engine.close()
    assert facts["OSType"] == "linux"


@pytest.mark.parametrize(
    ("platform", "facts", "user"),
    [
        ("linux", {"SecurityOptions": [SECCOMP]}, "501:20"),
        ("linux", PODMAN, "0:0"),
        ("linux", {**PODMAN, "Rootless": False}, "501:20"),
        ("linux", {"SecurityOptions": None}, "501:20"),
        ("linux", {"SecurityOptions": [SECCOMP, "name=rootless"]}, "0:0"),
        ("linux", {"SecurityOptions": ["name=seccomp,profile=/etc/rootless.json"]}, "501:20"),
        ("linux", {"OperatingSystem": "Docker Desktop", "KernelVersion": "6.10.14-linuxkit"}, "0:0"),
        ("linux", {"OperatingSystem": "Docker Desktop", "KernelVersion": "5.15.167-microsoft-standard-WSL2"}, "501:20"),
        ("darwin", {"OperatingSystem": "Docker Desktop", "KernelVersion": "6.10.14-linuxkit"}, "501:20"),
    ],
)
def test_the_containers_user_is_the_one_that_the_engine_maps_to_ours(monkeypatch, platform, facts, user):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        patch.setattr(os, "getuid", lambda: 501)
        patch.setattr(os, "getgid", lambda: 20)
        assert container_user(facts) == user


def test_an_ordinary_engine_keeps_its_labels_and_its_user_namespace():
    settings = security_settings({"SecurityOptions": [SECCOMP, "name=apparmor"]})
    assert settings == {"ReadonlyRootfs": True, "CapDrop": ["ALL"], "SecurityOpt": ["no-new-privileges"]}


def test_podman_is_not_taken_at_its_word():
    assert "label=disable" in security_settings(PODMAN)["SecurityOpt"]
    assert security_settings(PODMAN)["UsernsMode"] == "host"
    assert unenforced_limits(PODMAN) == ["memory", "CPU", "processes"]
    assert unenforced_limits({**PODMAN, "CgroupVersion": "2"}) == []


def test_podman_does_not_copy_a_hidden_folder_into_its_cover():
    work, cover = {"Type": "bind", "Target": "/w"}, {"Type": "tmpfs", "Target": "/w/workspace", "ReadOnly": True}
    assert mount_settings(PODMAN, [work, cover]) == {"Mounts": [work], "Tmpfs": {"/w/workspace": "ro,notmpcopyup"}}


async def test_a_container_fits_an_engine_with_selinux_remapped_users_and_no_cgroups(docker, start, here, monkeypatch):
    async def connect_to_such_an_engine():
        engine, facts = await connect()
        options = [*facts["SecurityOptions"], "name=selinux", "name=userns"]
        return engine, {**facts, "SecurityOptions": options, "MemoryLimit": False, "CpuCfsQuota": False}

    monkeypatch.setattr(docker_backend, "connect", connect_to_such_an_engine)
    events = []
    env = await start(on_event=events.append)
    name = (await env.executor.execute("import socket, edit_file; print(socket.gethostname())")).text.strip()
    engine, _ = await connect()
    async with engine:
        settings = (await engine.containers.container(name).show())["HostConfig"]
    assert settings["SecurityOpt"] == ["no-new-privileges", "label=disable"]
    assert settings["UsernsMode"] == "host"
    (notice,) = of_kind(events, Notice)
    assert "not in force: memory, CPU." in notice.text
    # Docker Desktop may share nothing of our installation.
    sources = [Path(mount["Source"]) for mount in settings["Mounts"] if mount["Type"] == "bind"]
    assert [source for source in sources if not source.is_relative_to(here)] == []


async def test_code_cannot_change_the_bundled_skills(run):
    result = await run("import edit_file; open(edit_file.__file__, 'a')")
    assert "Read-only file system" in result.text or "PermissionError" in result.text


def test_the_copy_of_the_bundled_skills_follows_an_upgrade(here):
    script = here / "installed/one/scripts/one.py"
    script.parent.mkdir(parents=True)
    for version in ("old", "new", "new"):
        script.write_text(version)
        assert (mountable_copy(here / "installed", here / "packages") / "one/scripts/one.py").read_text() == version
    assert len(list((here / "packages").iterdir())) == 2
