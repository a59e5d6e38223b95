"""A skill's packages are installed only with consent, and what it declares stays data."""

import io
import json
import re
import sys
import zipfile
from argparse import Namespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import cli

from freeact_reflexion import InputError
from freeact_reflexion.cli.commands import skill_packages
from freeact_reflexion.sandbox.guest.services.requirements import missing_packages
from freeact_reflexion.skills.library import Library
from freeact_reflexion.skills.offering import describe
from freeact_reflexion.skills.requirements import as_requirement, declared_by, split_packages
from freeact_reflexion.skills.skill import read_skill
from freeact_reflexion.storage.workspace import Workspace


def write_skill(folder, packages="", code=""):
    (folder / "scripts").mkdir(parents=True)
    (folder / "SKILL.md").write_text(f"---\ndescription: Count.\nmetadata:\n  packages: {packages}\n---\n")
    if code:
        (folder / f"scripts/{folder.name}.py").write_text(code)
    return read_skill(folder)


@pytest.fixture
def offline_pip(files):
    """The variables under which pip sees one package, `tally`, and no index."""
    with zipfile.ZipFile(files / "tally-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tally.py", "SEVEN = 7")
        wheel.writestr("tally-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tally\nVersion: 1.0\n")
        wheel.writestr("tally-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("tally-1.0.dist-info/RECORD", "")
    return ["PIP_NO_INDEX=1", f"PIP_FIND_LINKS={files}", "PIP_CONFIG_FILE=/dev/null"]


@pytest.mark.parametrize(
    ("written", "requirements"),
    [
        ("pandas PyYAML", ("pandas", "PyYAML")),
        ("a >= 1, <2, b[x,y]==3.*,c", ("a<2,>=1", "b[x,y]==3.*", "c")),
        ("[a>=1, b]", ("a>=1", "b")),
        ("a --index-url wheels", ()),
        ("a @ wheels", ()),
        ("a ../b c.whl", ("a",)),
    ],
)
def test_the_metadata_is_read_as_people_write_it(here, written, requirements):
    assert declared_by(write_skill(here / "count", written)).requirements == requirements


def test_requirements_files_count_and_the_model_is_told(here):
    skill = write_skill(here / "count", "a")
    (here / "count/requirements.txt").write_text("\ufeff# Why\r\nb >= 2  # Because\r\n\r\n-r more.txt\r\n")
    (here / "count/scripts/requirements.txt").write_text("c; os_name == 'nt'")
    assert declared_by(skill).requirements == ("a", "b>=2", 'c; os_name == "nt"')
    assert declared_by(skill).refused == ("-r more.txt",)
    assert "It needs the packages a b>=2" in describe(skill)


@pytest.mark.parametrize(
    "entry",
    ["-e .", "--pre", ".", "/a", "a/b", "a.whl", "a.TAR.GZ", "a.zip[x]", "a.zip==1", "a==1+b.zip", "a===../b", "a @ file:///b",
     "git+file:///a", "a --hash=sha256:0", "a\n--pre", "$(a)", ""],
)  # fmt: skip
def test_an_option_a_url_or_a_path_is_no_requirement(entry):
    assert as_requirement(entry) is None


@given(st.lists(st.sampled_from([*"a1 ,;@-/.[]\n", "==", "===", ">=", ".whl", "os_name=='/'", "file:"])).map("".join))
def test_whatever_is_declared_pip_gets_only_names_and_versions(text):
    for requirement in filter(None, map(as_requirement, [text, *split_packages(text)])):
        assert re.fullmatch(r"\w[^\s/:@]*", requirement.partition(";")[0])


def test_versions_markers_and_extras_decide_what_is_missing():
    met = ["PyTest>=8", 'absent; python_version < "3"']
    unmet = ["absent", "pytest<1", "pandas[all]"]
    assert missing_packages([*met, *unmet]) == unmet


async def test_packages_are_installed_after_a_yes_and_not_before(start, here, offline_pip, monkeypatch, capsys):
    executor = (await start(env=offline_pip, network=False)).executor
    library = Library.of(executor.spec, Workspace.at(None))
    write_skill(here / "workspace/skills/inner", "tally>=1 pandas", "from tally import SEVEN")
    outer = write_skill(here / "workspace/skills/outer", code="from inner import SEVEN")

    async def provide(typed, skill=outer):
        monkeypatch.setattr(skill_packages, "can_ask", lambda: typed is not None)
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        return await skill_packages.provide_packages(Namespace(install_packages=False), executor, library, skill)

    assert not await provide(None)
    assert "outer needs tally>=1. Nothing was installed; --install-packages" in capsys.readouterr().err
    assert not await provide("\n")
    assert (await executor.execute("import outer")).status == "error"
    assert await provide("y\n")
    assert (await executor.execute("import outer; outer.SEVEN")).text == "7"
    assert await provide(None)
    with pytest.raises(InputError, match="No matching distribution found for tally>=2"):
        await provide("y\n", write_skill(here / "workspace/skills/newer", "tally>=2"))


def test_check_installs_with_the_flag_and_its_tests_see_the_package(kind, here, offline_pip):
    write_skill(here / "workspace/skills/count", "tally")
    (here / "workspace/skills/count/tests").mkdir()
    (here / "workspace/skills/count/tests/test_a.py").write_text("def test_a(tmp_path): import tally")
    variables = [word for variable in offline_pip for word in ("--env", variable)]
    checked = cli("skills", "check", "count", "--install-packages", "--json", "--sandbox", kind, *variables)
    assert json.loads(checked.stdout) == [{"skill": "count", "test": "test_a", "passed": True, "detail": ""}]
    assert "Installing tally for count" in checked.stderr
