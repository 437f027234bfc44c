"""The operator's commands, each as a process of its own, and the tools that `backscroll mcp` serves."""

import asyncio
import json
import re
import resource
import secrets
import time
from asyncio.subprocess import PIPE
from typing import Any

from benchmarks.features.history import Inputs
from benchmarks.features.measure import Cost, Job, Results, WrongAnswerError, at_rest, timed
from tests.fakes.driver import Bot

# Each command has its job, its arguments, what its output must hold, and whether it can be run again.
COMMANDS = {
    "`--help`": (Job.FIXED, ["--help"], "usage", True),
    "`setup discord`": (Job.FIXED, ["setup", "discord"], "DISCORD_TOKEN", True),
    "`doctor`": (Job.LINEAR, ["doctor"], "All is well|No faults", True),
    "`import` again": (Job.LINEAR, ["import", "history.jsonl"], "Imported 0", False),
    "`export`": (Job.LINEAR, ["export"], '"author"', False),
    "`context`": (Job.LINEAR, ["context", "--session", "{0.home.session}"], '"messages"', True),
    "`report`": (Job.FIXED, ["report", "--session", "{0.home.session}", "--since", "{0.period}"], "Questions", True),
    "`knowledge add`": (Job.FIXED, ["knowledge", "add", "{0.site}", "--session", "{0.home.session}"], "pages", False),
    "`knowledge list`": (Job.FIXED, ["knowledge", "list", "--session", "{0.home.session}"], "pages|no doc", True),
    "`backup`": (Job.LINEAR, ["backup", "backup.db"], "Backed up", False),
    "`copy`": (Job.LINEAR, ["copy", "data/memory.db", "copy.db"], "Copied and verified", False),
    "`restore`": (Job.LINEAR, ["restore", "backup.db"], "Restored", False),
    "`rekey`": (Job.LINEAR, ["rekey"], "now encrypted", False),
}
_NEEDED_BY = {"`backup`": "`restore`", "`copy`": "`rekey`"}
_ON_THE_COPY = {"BACKSCROLL_DATABASE": "copy.db", "BACKSCROLL_NEW_DATABASE_KEY": secrets.token_hex()}
TOOLS = {
    "MCP: first `search`": (Job.LINEAR, "search", {"query": "{0.topic}"}),
    "MCP: `search`": (Job.SEARCH, "search", {"query": "{0.topic}"}),
    "MCP: `read`": (Job.FIXED, "read", {"source": "1"}),
    "MCP: `catch_up`": (Job.FIXED, "catch_up", {"since": "{0.period}"}),
}


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


async def _spawn(bot: Bot, words: list[str]) -> asyncio.subprocess.Process:
    environment = bot.environment | (_ON_THE_COPY if words == ["rekey"] else {})
    with bot.log.open("wb") as log:
        return await asyncio.create_subprocess_exec(
            bot.executable, *words, cwd=bot.folder, env=environment, stdin=PIPE, stdout=PIPE, stderr=log,
            limit=1 << 24,
        )  # fmt: skip


async def execute(bot: Bot, words: list[str], answer: str, given: str = "") -> Cost:
    began, cpu = time.perf_counter(), _children_cpu()
    process = await _spawn(bot, words)
    output = (await process.communicate(given.encode()))[0][-100_000:].decode(errors="replace")
    if process.returncode or not re.search(answer, output):
        raise WrongAnswerError(f"status {process.returncode}: {output[-300:]!r} {bot.log.read_text()[-300:]!r}")
    return Cost(time.perf_counter() - began, _children_cpu() - cpu)


async def measure_commands(bot: Bot, inputs: Inputs, results: Results) -> None:
    for name, (job, words, answer, repeats) in COMMANDS.items():
        if results.wants(name) or (name in _NEEDED_BY and results.wants(_NEEDED_BY[name])):
            with results.attempt(name, job, "command line", inputs.size) as runs:
                for _ in range(inputs.runs if repeats else 1):
                    runs.append(await execute(bot, [one.format(inputs) for one in words], answer, inputs.question))


async def measure_tools(bot: Bot, inputs: Inputs, results: Results) -> None:
    async def request(method: str, **parameters: object) -> Any:
        assert process.stdin and process.stdout
        process.stdin.write(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}).encode())
        process.stdin.write(b"\n")
        answer = json.loads(await process.stdout.readline() or "{}")
        if "result" not in answer or re.search(r'"isError": true|"text": "(Error|No)', json.dumps(answer)):
            raise WrongAnswerError(f"{str(answer)[:300]} {bot.log.read_text()[-300:]!r}")

    began = time.perf_counter()
    process = bot.process = await _spawn(bot, ["mcp", "--session", *inputs.channels])
    try:
        with results.attempt("MCP: start", Job.FIXED, "command line", inputs.size) as runs:
            client = {"name": "benchmark", "version": "1"}
            await request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
            runs.append(Cost(time.perf_counter() - began, await at_rest(process.pid)))
        for name, (job, tool, arguments) in TOOLS.items():
            with results.attempt(name, job, "command line", inputs.size) as runs:
                for _ in range(1 if "first" in name else inputs.runs):
                    filled = {key: value.format(inputs) for key, value in arguments.items()}
                    runs.append(await timed(process.pid, request("tools/call", name=tool, arguments=filled)))
    finally:
        process.kill()
        await process.wait()
