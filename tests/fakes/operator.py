"""What an operator does to the database: commands in this process or as the executable, and harm to its file."""

import asyncio
import os
import signal
import subprocess
from contextlib import closing
from importlib import import_module
from tempfile import TemporaryFile

from bot.cli import build_parser
from bot.settings.environment import parse_config
from storage.engine.sqlite.file import connect_unlocked

# Without these capabilities, permissions bind root as they bind anybody.
_CAPABILITIES = "-dac_override,-dac_read_search"
UNPRIVILEGED = ["setpriv", f"--bounding-set={_CAPABILITIES}", f"--inh-caps={_CAPABILITIES}"] * (os.geteuid() == 0)


def raw_key(digit):
    """SQLCipher takes this form as it is, and spends a good part of a second on a passphrase at each opening."""
    return f"x'{str(digit) * 64}'"


async def command(database, *words, key="", new_key=""):
    """Runs a command in this process. Its errors are raised."""
    environment = {
        "OPENAI_BASE_URL": "http://127.0.0.1:9/v1",
        "BACKSCROLL_DATABASE": str(database),
        "BACKSCROLL_DATABASE_KEY": key,
        "BACKSCROLL_NEW_DATABASE_KEY": new_key,
    }
    arguments = build_parser().parse_args(list(map(str, words)))
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    module = "import_" if words[0] == "import" else words[0]
    try:
        return await import_module(f"bot.cli.{module}").main(arguments, parse_config(environment))
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


async def execute(bot, *words, prefix=(), **variables):
    command = [*prefix, bot.executable, *map(str, words)]
    with TemporaryFile("w+", encoding="utf-8") as output, TemporaryFile("w+", encoding="utf-8") as errors:
        process = await bot.launch(command, bot.environment | variables, output, errors)
        try:
            status = await asyncio.wait_for(process.wait(), 120)
        finally:
            if process.returncode is None:
                process.send_signal(signal.SIGKILL)
        output.seek(0)
        errors.seek(0)
        done = subprocess.CompletedProcess(command, status, output.read(), errors.read())
    assert "Traceback" not in done.stderr and "unexpectedly" not in done.stderr + done.stdout, done.stderr
    return done


def query(path, sql, key=""):
    with closing(connect_unlocked(path, key)) as connection:
        return connection.execute(sql).fetchall()


def texts(path, key=""):
    """Every stored text, visible or not."""
    return "\n".join(body for (body,) in query(path, "SELECT body FROM texts", key))


def files_in(folder):
    return {file.name: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def scribble(path, table, key=""):
    """Overwrites a table's first page."""
    ((page,),) = query(path, f"SELECT rootpage FROM sqlite_master WHERE name = '{table}'", key)
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\x55" * 4096)
