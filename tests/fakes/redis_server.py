"""A real Redis server on loopback, with `redis-cli` and `jq`, that the tests start themselves."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from tests.fakes import conda


def find_binaries():
    if given := os.environ.get("BACKSCROLL_TEST_REDIS"):
        return Path(given)
    advice = "no Redis: set BACKSCROLL_TEST_REDIS to a folder with redis-server, redis-cli and jq"
    return conda.binaries(user_cache_path("backscroll-tests") / "redis", ["redis-server", "jq"], advice)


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
