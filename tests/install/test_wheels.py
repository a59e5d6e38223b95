"""How .ci/wheels judges a package. The script itself is run by .ci/run."""

import pytest

EVERY_PYTHON = "3.11, 3.12, 3.13, 3.14, 3.15"
LINUX = "manylinux2014_x86_64.manylinux_2_28_aarch64"
EVERYWHERE = f"{LINUX}.macosx_11_0_universal2.win_amd64"


@pytest.mark.parametrize(
    ("tags", "marker", "lacking"),
    [
        (["py3-none-any"], None, []),
        ([f"cp39-abi3-{EVERYWHERE}"], None, []),
        ([f"cp39-abi3-{LINUX}.macosx_11_0_arm64.win_amd64"], None, [f"Intel Mac with Python {EVERY_PYTHON}"]),
        ([f"cp39-abi3-{LINUX}.win_amd64"], "sys_platform != 'darwin'", []),
        ([], "os_name == 'nt'", [f"Windows with Python {EVERY_PYTHON}"]),
        (
            ["cp314-cp314-win_amd64", "cp315-cp315t-win_amd64"],
            "sys_platform == 'win32' and python_full_version >= '3.14'",
            ["Windows with Python 3.15"],
        ),
        (
            ["py3-none-manylinux_2_39_aarch64", "py3-none-musllinux_1_2_aarch64"],
            "platform_machine == 'aarch64'",
            [f"Linux ARM with Python {EVERY_PYTHON}"],
        ),
    ],
)
def test_a_package_needs_a_fitting_wheel_wherever_it_is_installed(wheels, tags, marker, lacking):
    package = {"name": "a", "version": "1", "wheels": [{"url": f"http://host.invalid/a-1-{tag}.whl"} for tag in tags]}
    package |= {"marker": marker} if marker else {}
    assert list(wheels.missing_wheels([package])) == [f"a 1 has no wheel for {where}" for where in lacking]
