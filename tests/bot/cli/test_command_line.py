"""The real executable, against a loopback model."""

import asyncio
import json
import subprocess
import sys

import pytest

from tests.fakes.driver import Bot
from tests.fakes.fake_discord import FakeDiscord
from tests.fakes.fake_openai import FakeOpenAI, Script


class Shell:
    def __init__(self, folder, model):
        self.model, self.bot = model, Bot(folder, FakeDiscord(), model)
        self.environment = {k: v for k, v in self.bot.environment.items() if "DISCORD" not in k}

    async def __call__(self, *arguments, lines="", **variables):
        done = await asyncio.to_thread(
            subprocess.run, [self.bot.executable, *arguments], input=lines, capture_output=True, encoding="utf-8",
            cwd=self.bot.folder, env=self.environment | variables, timeout=120,
        )  # fmt: skip
        assert "Traceback" not in done.stderr
        return done


@pytest.fixture
async def backscroll(tmp_path):
    async with FakeOpenAI() as model:
        yield Shell(tmp_path, model)


def test_help_loads_no_sdk():
    code = "import sys, bot.cli; bot.cli.build_parser().format_help(); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"openai", "discord", "slack_bolt", "numpy", "tiktoken", "asyncio", "aiosqlite"}


async def test_chat_remembers_across_processes_and_keeps_logs_off_stdout(backscroll):
    first = await backscroll("chat", "--user", "Mina", lines="\ufeffI live in 일산\r\n\r\n/memory k 2\r\n")
    assert first.stdout.startswith("Noted. ack1z\nk is now 2")
    backscroll.model.scripts.append(Script("Red \x1b[31m alert"))
    second = await backscroll("chat", "--user", "Mina", "--verbose", lines="Where do I live?")
    assert "Mina: I live in 일산\n" in backscroll.model.replies[-1].prompt
    assert "Mina: I live in 일산" in second.stderr
    assert second.stdout == "Red \ufffd[31m alert ack2z\n"


async def test_the_operator_is_staff_in_chat_and_can_correct_the_last_reply(backscroll):
    lines = "When does it open?\n/knowledge correct last At nine\n/memory set staff @Joon\nWhen does it open?\n"
    assert "staff is now @Joon" in (await backscroll("chat", "--user", "Mina", lines=lines)).stdout
    prompt = backscroll.model.replies[-1].prompt
    assert "Answer: At nine" in prompt and "ack1z" not in prompt and "[staff] Mina: When" in prompt


async def test_export_and_import_carry_a_history_over_whole(backscroll, tmp_path):
    await backscroll("chat", "--session", "trip", lines="One \u2028 two\n/memory remember Bring boots\n")
    exported = (await backscroll("export")).stdout
    assert [json.loads(line).get("role") for line in exported.splitlines()] == [None, "assistant", "note"]
    (tmp_path / "all.jsonl").write_text(exported, encoding="utf-8")
    other = {"BACKSCROLL_DATABASE": str(tmp_path / "other.db")}
    await backscroll("import", "all.jsonl", **other)
    assert (await backscroll("export", "--session", "trip", **other)).stdout == exported


async def test_context_prints_the_prompt_and_its_sources_and_stores_nothing(backscroll, tmp_path):
    lines = [
        {"id": f"m{n}", "author": "Mina", "text": f"Filler {n}", "time": "2024-01-01T10:00:00Z"} for n in range(99)
    ]
    lines[3]["text"] = "The venue is the old mill"
    (tmp_path / "past.jsonl").write_text("\n".join(map(json.dumps, lines)))
    await backscroll("import", "past.jsonl", "--session", "trip")
    done = await backscroll("context", "--session", "trip", "--tokens", "150", lines="Which venue?\n\nAnd again\n")
    answer, _ = map(json.loads, done.stdout.splitlines())
    assert {"m3", "m98"} <= set(answer["sources"]) and 0 < answer["memory_tokens"] <= 150
    assert "the old mill" in answer["messages"][-1]["content"]
    assert len((await backscroll("export")).stdout.splitlines()) == 99


async def test_context_asks_as_a_member_by_id_or_by_name(backscroll, tmp_path):
    people = [{"author": "Sol"}, {"author": "Mina Kim", "author_id": "7"}, {"author": "Mina Lee", "author_id": "8"}]
    said = [{**person, "text": f"My desk is number {n}"} for n, person in enumerate(people)]
    said += [{"author": "Joon", "text": f"Filler {n}"} for n in range(50)]
    lines = [{"id": f"m{n}", "time": f"2024-01-01T10:{n:02}:00Z", **line} for n, line in enumerate(said)]
    (tmp_path / "past.jsonl").write_text("\n".join(map(json.dumps, lines)))
    await backscroll("import", "past.jsonl", "--session", "a")
    for user, name, source in (("Sol", "Sol", "m0"), ("7", "Mina Kim", "m1"), ("lee", "Mina Lee", "m2")):
        done = await backscroll("context", "--session", "a", "--user", user, lines="Who am I?\n")
        answer = json.loads(done.stdout)
        assert answer["messages"][-1]["content"].endswith(f"{name}: Who am I?") and source in answer["sources"]
    done = await backscroll("context", "--session", "a", "--user", "Mina", lines="Hello\n")
    assert done.returncode == 2 and "2 members are called 'Mina'" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "variables", "cause"),
    [
        (["run"], {}, "DISCORD_TOKEN"),
        (["run"], {"SLACK_BOT_TOKEN": "xoxb-1"}, "SLACK_APP_TOKEN is not set"),
        (["chat"], {"BACKSCROLL_DEFAULT_K": "many"}, "BACKSCROLL_DEFAULT_K must be a whole number from 0 to 1,000"),
        (["chat"], {"BACKSCROLL_DEFAULT_TOKEN": "50"}, "did you mean BACKSCROLL_DEFAULT_TOKENS"),
        (["chat"], {"BACKSCROLL_PRICES": "m=cheap"}, "model=0.15/0.60"),
        (["chat"], {"BACKSCROLL_DATABASE": "mysql://me:hunter2@db/x"}, "got a mysql:// URL"),
        (["chat", "--session", "irc:1"], {}, "terminal:<server>:<name>"),
        (["context", "--session", "a", "--strategy", "magic"], {}, "hybrid, buffer"),
        (["dance"], {}, "invalid choice"),
    ],
)
async def test_bad_usage_gets_one_message_and_exit_status_2(backscroll, arguments, variables, cause):
    done = await backscroll(*arguments, **variables)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr and len(done.stderr.splitlines()) == 1 and "hunter2" not in done.stderr
    assert not list(backscroll.bot.data.glob("*.db"))


async def test_the_report_reads_imported_history_without_a_model_and_leaves_out_dms(backscroll, tmp_path):
    said = {"id": "1700000000.000100", "time": "2023-11-14T22:13:20Z", "author": "Mina", "author_id": "U1"}
    texts = {"slack:T1:C1": "How do I export <b>charts</b>\x1b[2J?", "slack:T1:D1": "How do I resign?"}
    lines = "".join(json.dumps(said | {"session": session, "text": text}) + "\n" for session, text in texts.items())
    assert (await backscroll("import", "-", lines=lines)).returncode == 0
    words = "report", "--session", "slack:T1:C1", "--since", "2023-11-01"
    found = json.loads((await backscroll(*words, "--json", "--html", "out.html")).stdout)
    assert (found["questions"], found["unanswered"], found["hand_offs"], found["before"]) == (1, 1, 0, None)
    assert found["waiting"][0]["link"] == "https://slack.com/archives/C1/p1700000000000100"
    assert "&lt;b&gt;charts" in (tmp_path / "out.html").read_text("utf-8") and not backscroll.model.replies
