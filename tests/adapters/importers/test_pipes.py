"""Runs the pipes of docs/import.md, as written there, on what LangChain's classes wrote."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from adapters.importers.history import check
from tests.fakes.redis_server import find_binaries, running_redis

MANUAL = (Path(__file__).parents[3] / "docs/import.md").read_text(encoding="utf-8")
STORES = Path(__file__).with_name("recorded") / "stores.json"
RECORDED = json.loads(STORES.read_text(encoding="utf-8"))
SESSIONS = {"mina": "terminal:local:mina", "user:2 é": "terminal:local:user%3A2 é"}


@pytest.fixture
def pipe(tmp_path):
    binaries = find_binaries()

    def pipe(heading, client, script):
        """`script` runs in the place of the program `client`. Returns the file that `import` was given."""
        (command,) = re.findall(rf"^### {heading}\n.*?```sh\n(.*?)```", MANUAL, re.DOTALL | re.MULTILINE)
        real = shlex.quote(os.environ["BACKSCROLL_BIN"])
        for name, text in ((client, script), ("backscroll", f'tee piped | {real} "$@"')):
            (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n", encoding="utf-8")
            (tmp_path / name).chmod(0o700)
        environment = {
            "PATH": f"{tmp_path}:{binaries}:{os.environ['PATH']}",
            "HOME": str(tmp_path),
            "LANG": "C.UTF-8",
            "ALL_PROXY": "http://127.0.0.1:9",
            "OPENAI_BASE_URL": "http://127.0.0.1:9/v1",
            "BACKSCROLL_EMBEDDINGS": "off",
            "BACKSCROLL_DATABASE": str(tmp_path / "memory.db"),
        }
        first, again, exported = (
            subprocess.check_output(
                ["sh", "-c", line], cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL
            ).decode()
            for line in (command, command, f"{real} export")
        )
        assert first == "Imported 6 messages from a LangChain history into 2 sessions.\n"
        assert "Skipped 6: already stored" in again
        stored = [(line["session"], "role" in line, line["text"]) for line in map(json.loads, exported.splitlines())]
        said = [(SESSIONS[session], kind == "ai", text) for session, kind, text in RECORDED["said"]]
        assert stored == sorted(said, key=lambda message: message[0])
        return check(tmp_path / "piped")

    return pipe


def test_lists_in_redis(pipe, tmp_path):
    with running_redis(find_binaries(), tmp_path) as client:
        commands = "\n".join([*RECORDED["redis_commands"], "SET unrelated 1", ""])
        subprocess.run(client, input=commands.encode(), check=True, capture_output=True)
        pipe("Redis, from `langchain-community`", "redis-cli", f'exec {shlex.join(client)} "$@"')


def test_documents_in_redis(pipe):
    stores = shlex.quote(str(STORES))
    script = f"""case $1 in
        --scan) jq -r '.redis_documents | keys | reverse[]' {stores};;
        json.get) jq -c --arg key "$2" '.redis_documents[$key]' {stores};;
    esac"""
    history = pipe("Redis, from `langchain-redis`", "redis-cli", script)
    times = [document["timestamp"] for document in RECORDED["redis_documents"].values()]
    assert ([entry.said.time for entry in history.entries()], history.remarks) == (times, [])


def test_rows_in_cassandra(pipe, tmp_path):
    rows = [f" {row:>600}" for row in RECORDED["cassandra_rows"]]
    (tmp_path / "table").write_text("\n".join(["", " [json]", "-" * 602, *rows, "", "(6 rows)", ""]), encoding="utf-8")
    history = pipe("Cassandra", "cqlsh", "cat table")
    times = {int(time) / 1000 for time in re.findall(r'"timestamp": (\d+)', "".join(rows))}
    assert {entry.said.time for entry in history.entries()} == times
