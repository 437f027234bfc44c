"""A real PostgreSQL server with pgvector, on loopback, that the tests start themselves.

Fixtures: `postgres` (the server), `postgres_url` (an empty database), `database_target` (a SQLite path, then a
PostgreSQL URL), `database` (that target, open and migrated) and `store` (on every kind of database).
"""

import asyncio
import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from platformdirs import user_cache_path

from storage.store import open_store
from tests.fakes import conda

PASSWORD = "hunter2-of-the-tests"
_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0
_NOBODY = 65534  # the server refuses to run as root
_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "fsync": "off",  # the tests stop processes, never the machine
    "shared_buffers": "64MB",
}


def find_binaries():
    if given := os.environ.get("BACKSCROLL_TEST_POSTGRES"):
        return Path(given)
    # Another user cannot read root's home.
    prefix = (Path("/var/cache/backscroll-tests") if _ROOT else user_cache_path("backscroll-tests")) / "postgres"
    advice = "no PostgreSQL: set BACKSCROLL_TEST_POSTGRES to the bin folder of one with pgvector"
    return conda.binaries(prefix, ["postgresql", "pgvector"], advice)


class PostgresServer:
    """Its methods block; from a running scenario, call them through `asyncio.to_thread`."""

    def __init__(self, binaries):
        self._binaries, self._process, self._numbers = binaries, None, itertools.count()
        self.folder = Path(tempfile.mkdtemp(prefix="backscroll-postgres-"))
        (self.folder / "password").write_text(PASSWORD)
        if _ROOT:
            os.chown(self.folder, _NOBODY, _NOBODY)
            os.chown(self.folder / "password", _NOBODY, _NOBODY)
        options = ["-D", "data", "-U", "postgres", "--pwfile=password", "--auth=password", "-E", "UTF8", "--no-locale"]
        done = subprocess.run(self._command("initdb", *options, "--no-sync"), cwd=self.folder, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def _command(self, program, *arguments):
        demote = ["setpriv", f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"] if _ROOT else []
        return [*demote, str(self._binaries / program), *arguments]

    def url(self, database="postgres", user="postgres", password=PASSWORD):
        return f"postgresql://{user}:{password}@127.0.0.1:{self.port}/{database}"

    def start(self):
        settings = [f"--{name}={value}" for name, value in {**_SETTINGS, "port": self.port}.items()]
        with (self.folder / "log").open("a") as log:
            command = self._command("postgres", "-D", "data", *settings)
            self._process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        ready, deadline = [self._binaries / "pg_isready", "-q", "-d", self.url()], time.monotonic() + 120
        while subprocess.run(ready).returncode:
            assert self._process.poll() is None and time.monotonic() < deadline, (self.folder / "log").read_text()
            time.sleep(0.05)

    def stop(self, *, crash=False):
        """After a crash, the next start has to replay the write-ahead log."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self._process.wait()
            self._process = None

    def restart(self, *, crash=False):
        self.stop(crash=crash)
        self.start()

    def sql(self, statement, url=None):
        command = [self._binaries / "psql", "-XAtq", "-d", url or self.url(), "-c", statement]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    @contextmanager
    def database(self, options=""):
        """The URL of a new, empty database."""
        name = f"test_{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name} {options} STRATEGY FILE_COPY")
        try:
            yield self.url(name)
        finally:
            if not self._process:
                self.start()
            self.sql(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def running_postgres():
    server = PostgresServer(find_binaries())
    try:
        server.start()
        yield server
    finally:
        server.stop(crash=True)
        shutil.rmtree(server.folder)


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(scope="session")
def migrated_template(postgres):
    async def migrate():
        async with open_store(postgres.url("migrated")):
            pass

    postgres.sql("CREATE DATABASE migrated")
    with ThreadPoolExecutor() as thread:  # `asyncio.run` would unset the test's own loop.
        thread.submit(asyncio.run, migrate()).result()
    return "migrated"


@pytest.fixture
def postgres_url(postgres, request):
    """A copy of a migrated database costs far less than migrating, which these fixtures would do at once."""
    opened_at_once = {"database", "memory", "rig", "store"}.intersection(request.fixturenames)
    template = request.getfixturevalue("migrated_template") if opened_at_once else "template1"
    with postgres.database(f"TEMPLATE {template}") as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def database_target(request, tmp_path):
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else str(tmp_path / "memory.db")


@pytest.fixture
async def database(database_target):
    async with open_store(database_target) as store:
        yield store.database


@pytest.fixture(params=["sqlite", "encrypted", "memory", "postgres"])
def target_and_key(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url"), ""
    target = ":memory:" if request.param == "memory" else str(tmp_path / "memory.db")
    return target, f"x'{'5a' * 32}'" if request.param == "encrypted" else ""  # a raw key needs no slow derivation


@pytest.fixture
async def store(target_and_key):
    async with open_store(*target_and_key) as opened:
        yield opened
