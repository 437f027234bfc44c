"""A real Redis server on loopback, with `redis-cli` and `jq`, that the tests start themselves."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from filelock import FileLock
from platformdirs import user_cache_path


def find_binaries():
    if given := os.environ.get("BACKSCROLL_TEST_REDIS"):
        return Path(given)
    prefix = user_cache_path("backscroll-tests", ensure_exists=True) / "redis"
    with FileLock(f"{prefix}.lock"):
        if not (prefix / "installed").exists() and (cause := _install(prefix)):
            stop = pytest.fail if os.environ.get("CI") else pytest.skip
            stop(f"no Redis: set BACKSCROLL_TEST_REDIS to a folder with redis-server, redis-cli and jq; {cause}")
    return prefix / "bin"


def _install(prefix):
    """The cause, if it fails."""
    if not (conda := next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)):
        return "micromamba, mamba and conda are not on PATH"
    shutil.rmtree(prefix, ignore_errors=True)
    command = [conda, "create", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", "redis-server", "jq"]
    if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
        return f"installing it failed: {done.stderr[-500:]}"
    (prefix / "installed").touch()
    return ""


@contextmanager
def running_redis(binaries, folder):
    """Yields the words that start `redis-cli` on it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    client = [str(binaries / "redis-cli"), "-h", "127.0.0.1", "-p", port]
    command = [binaries / "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--logfile", "redis.log"]
    with subprocess.Popen(command, cwd=folder) as server:
        try:
            deadline = time.monotonic() + 60
            while subprocess.run([*client, "ping"], capture_output=True).stdout.strip() != b"PONG":
                assert server.poll() is None and time.monotonic() < deadline, (folder / "redis.log").read_text()
                time.sleep(0.05)
            yield client
        finally:
            server.kill()
