"""Installs the servers that tests run from conda-forge, once a machine."""

import os
import shutil
import subprocess

import pytest
from filelock import FileLock


def binaries(prefix, packages, advice):
    """Their folder. If they cannot be had, the test skips with `advice` and the cause, or under CI fails."""
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if not (prefix / "installed").exists() and (cause := _install(prefix, packages)):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{advice}; {cause}")
    return prefix / "bin"


def _install(prefix, packages):
    """The cause, if it fails."""
    if not (conda := next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)):
        return "micromamba, mamba and conda are not on PATH"
    shutil.rmtree(prefix, ignore_errors=True)
    command = [conda, "create", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", *packages]
    if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
        return f"installing it failed: {done.stderr[-500:]}"
    (prefix / "installed").touch()
    return ""
