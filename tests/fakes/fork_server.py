"""Starts `backscroll` in a fork of a process that has already done its imports, which is most of a start's cost.

The fork is a process of its own, which takes signals and exits as the executable does.
"""

import asyncio
import gc
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from importlib import import_module

PRELOADED = (
    "adapters.discord.client", "adapters.slack.client", "bot.cli.run",
    "aiohttp.web", "asyncpg", "discord", "genai_prices.data", "markdown_it", "numpy", "openai.resources.chat",
    "prometheus_client", "slack_bolt.async_app", "slack_sdk.socket_mode.aiohttp", "tiktoken",
)  # fmt: skip


class Fork:
    """What the tests use of `asyncio.subprocess.Process`."""

    def __init__(self, pid, reader, writer):
        self.pid, self.returncode = pid, None
        self._ended = asyncio.create_task(self._watch(reader, writer))

    async def _watch(self, reader, writer):
        try:
            self.returncode = int(await reader.readline())
        finally:
            writer.close()

    async def wait(self):
        await asyncio.shield(self._ended)
        return self.returncode

    def send_signal(self, number):
        os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)


class ForkServer:
    def __init__(self, environment):
        self._control, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen([sys.executable, "-P", __file__], stdin=theirs, env=environment)

    async def spawn(self, command, folder, environment, output, errors):
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._control, [b"."], [theirs.fileno(), output.fileno(), errors.fileno()])
        reader, writer = await asyncio.open_unix_connection(sock=ours)
        writer.write(json.dumps([command, str(folder), environment]).encode() + b"\n")
        return Fork(int(await reader.readline()), reader, writer)

    def close(self):
        self._control.close()
        self._process.wait()


def _serve():
    """Returns only in a fork, with its connection to the test, its stdout and its stderr."""
    control = socket.socket(fileno=0)
    while descriptors := socket.recv_fds(control, 1, 3)[1]:
        if not os.fork():
            control.detach()
            return descriptors
        for descriptor in descriptors:
            os.close(descriptor)
        with suppress(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    os._exit(0)


def _run(connection, output, errors):
    """Forks once more, since only a parent learns how a process ended."""
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(output, 1)
    os.dup2(errors, 2)
    with open(connection, closefd=False) as order:
        sys.argv, folder, environment = json.loads(order.readline())
    if pid := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        with suppress(OSError):
            os.write(connection, b"%d\n" % status)
        os._exit(0)
    os.setsid()
    os.write(connection, b"%d\n" % os.getpid())
    os.close(connection)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    gc.disable()
    for name in PRELOADED:
        import_module(name)
    gc.freeze()
    gc.enable()
    _run(*_serve())
