"""Runs the real git, apart from the settings of whoever runs the tests."""

import os
import subprocess

_APART = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def git(folder, *words, given=b""):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *map(str, words)]
    result = subprocess.run(command, cwd=folder, input=given, capture_output=True, env={**os.environ, **_APART})
    assert result.returncode == 0, result.stderr
    return result.stdout


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)


def commit(root, files):
    """Make `root` a repository that tracks these files, ignored or not."""
    write(root, files)
    git(root, "init", "--quiet", "--template=")
    git(root, "add", "--force", *files)
    git(root, "commit", "--quiet", "--message", "Start")
