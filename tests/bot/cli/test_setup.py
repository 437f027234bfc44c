"""`backscroll setup` on a real terminal, against the stand-ins."""

import asyncio
import fcntl
import json
import os
import pty
import re
import shutil
import sys
import termios
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from adapters.models.openai.faults import NO_MODEL
from adapters.slack.setup import manifest
from bot.cli import guided_setup
from bot.cli.guided_setup import database
from bot.cli.guided_setup.dialogue import Settings, unwrapped
from bot.domain.errors import InputError
from bot.domain.ports import Check
from bot.settings import env_file
from storage.store import open_store
from tests.fakes.driver import BASE_ENVIRONMENT, TIMEOUT
from tests.fakes.fake_discord import TOKEN, FakeDiscord
from tests.fakes.fake_openai import KEY, FakeOpenAI
from tests.fakes.fake_slack import APP_TOKEN, BOT_TOKEN, FakeSlack
from tests.fakes.operator import query, raw_key

DATABASE_KEY = "BACKSCROLL_DATABASE_KEY"
SHAPED_TOKEN = ".".join(["a" * 26, "b" * 6, "c" * 38])
CTRL_C, CTRL_D = "\x03", "\x04"


async def converse(folder, platform, words, script, **variables):
    """Types each answer once its question is the last thing on the screen. Returns the status and the screen."""
    ours, theirs = pty.openpty()
    urls = {name: value for name, value in platform.environment().items() if name.endswith("_URL")}
    proxies = dict.fromkeys(("HTTPS_PROXY", "ALL_PROXY"), platform.url) | {"NO_PROXY": "127.0.0.1"}
    process = await asyncio.create_subprocess_exec(
        shutil.which("backscroll", path=Path(sys.executable).parent), "setup", *words,
        cwd=folder, env=BASE_ENVIRONMENT | {"HOME": str(folder)} | urls | proxies | variables,
        stdin=theirs, stdout=theirs, stderr=theirs,
        start_new_session=True, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )  # fmt: skip
    screen, grown, loop = bytearray(), asyncio.Event(), asyncio.get_running_loop()
    loop.add_reader(ours, lambda: (screen.extend(os.read(ours, 65536)), grown.set()))
    try:
        async with asyncio.timeout(2 * TIMEOUT):
            seen = 0
            for question, answer in script:
                while not re.search(f"{question}.*[:?\\]] $".encode(), screen[seen:]):
                    grown.clear()
                    await grown.wait()
                seen = len(screen)
                os.write(ours, (answer if answer in (CTRL_C, CTRL_D) else f"{answer}\n").encode())
            return await process.wait(), screen.decode().replace("\r\n", "\n")
    except TimeoutError:
        process.kill()
        await process.wait()
        pytest.fail(f"setup is stuck:\n{screen.decode()}")
    finally:
        loop.remove_reader(ours)
        os.close(ours)
        os.close(theirs)


async def test_discord_is_set_up_from_nothing_across_an_interruption_and_no_secret_is_shown(tmp_path):
    async with FakeDiscord() as discord, FakeOpenAI() as model:
        discord.content_intent = False
        script = [("Discord or Slack", "d"), ("Discord token", "wrong"), ("Discord token", f' "Bot {TOKEN}" ')]
        status, first = await converse(tmp_path, discord, [], [*script, ("Switch it on", ""), ("Key for", CTRL_C)])
        key = env_file.read(tmp_path / ".env")[DATABASE_KEY]
        assert status == 130 and "Discord refused DISCORD_TOKEN" in first and "Keep a copy" in first
        assert discord.content_intent

        script = [("Key for OpenAI", TOKEN), ("Key for OpenAI", model.url.removeprefix("http://")), ("for none", "")]
        script += [("Model", ""), ("Model", "typo"), ("Key for 127", KEY), ("Model, or a URL", model.reply_model)]
        status, second = await converse(tmp_path, discord, [], script)
    assert status == 0 and "That is DISCORD_TOKEN again" in second and "did not accept the bot's key" in second
    assert f"client_id={discord.bot.id}&" in second and "   backscroll run\n" in second
    assert env_file.read(tmp_path / ".env") == {
        DATABASE_KEY: key, "DISCORD_TOKEN": TOKEN,
        "OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{model.url}/v1", "BACKSCROLL_MODEL": model.reply_model,
    }  # fmt: skip
    assert not any(secret in first + second for secret in (TOKEN, KEY, key))
    assert (tmp_path / ".env").stat().st_mode & 0o777 == 0o600


async def test_swapped_slack_tokens_are_sorted_out_and_a_bad_one_in_the_shell_is_named(tmp_path):
    (tmp_path / ".env").write_text('OPENAI_API_KEY="two words"\n')
    async with FakeSlack() as slack, FakeOpenAI() as model:
        known = {"OPENAI_BASE_URL": f"{model.url}/v1", "BACKSCROLL_MODEL": model.reply_model}
        script = [("Slack app token", BOT_TOKEN), ("Slack app token", APP_TOKEN), ("Key for", CTRL_D)]
        status, first = await converse(tmp_path, slack, ["slack"], script, **known)
        assert status == 130 and "OPENAI_API_KEY holds a space" in first
        script = [("Key for", KEY)]
        status, second = await converse(tmp_path, slack, [], script, **known, OPENAI_API_KEY="stale")
    link = re.search(r"https://api.slack.com/\S+", first)[0]
    assert json.loads(parse_qs(urlsplit(link).query)["manifest_json"][0]) == json.loads(manifest())
    assert status == 0 and "unset OPENAI_API_KEY; backscroll run" in second
    saved = env_file.read(tmp_path / ".env")
    assert saved.pop(DATABASE_KEY)
    assert saved == {"SLACK_APP_TOKEN": APP_TOKEN, "SLACK_BOT_TOKEN": BOT_TOKEN, "OPENAI_API_KEY": KEY}


@pytest.fixture
def typed(tmp_path, monkeypatch):
    """Holds the next answers of a `setup` that runs in this process, in an empty folder."""
    answers = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {DATABASE_KEY: ""})
    for question in ("builtins.input", "bot.cli.guided_setup.dialogue.getpass"):
        monkeypatch.setattr(question, lambda _: answers.pop(0))
    return answers


@pytest.mark.parametrize(
    ("name", "foreign", "own"),
    [
        ("DISCORD_TOKEN", [BOT_TOKEN, APP_TOKEN, KEY], SHAPED_TOKEN),
        ("SLACK_BOT_TOKEN", [SHAPED_TOKEN, KEY], BOT_TOKEN),
        ("OPENAI_API_KEY", [SHAPED_TOKEN, APP_TOKEN], KEY),
    ],
)
def test_a_secret_of_another_service_is_asked_for_again(typed, name, foreign, own):
    typed += [*foreign, own]
    assert Settings().secret("Secret", name) == own


def test_another_providers_key_is_not_sent_to_openai_and_openai_is_asked_for_another_model(typed, monkeypatch):
    async def check(config):
        tried.append((config.openai_api_key, config.model))
        return [Check("model", config.model == "other", NO_MODEL.words)]

    tried = []
    monkeypatch.setattr(guided_setup.model.doctor, "check", check)
    typed += ["sk-ant-loopback", "ollama", KEY, "other"]
    guided_setup.model.set_up(Settings())
    assert [key for key, _ in tried] == [KEY, KEY]
    assert env_file.read() == {"OPENAI_API_KEY": KEY, "BACKSCROLL_MODEL": "other"}


def test_a_fault_that_would_stop_the_bot_is_the_first_thing_left_to_do(typed, monkeypatch, capsys):
    Path("memory.db").write_bytes(b"encrypted with the key of another folder" * 200)
    env_file.write({"BACKSCROLL_DATABASE": "memory.db"})
    monkeypatch.setattr(guided_setup, "set_up_logging", lambda _: None)
    monkeypatch.setitem(guided_setup.platforms.STEPS, "slack", lambda _: "Invite it.")
    typed.append("")
    assert guided_setup.main("slack") == 1
    assert "1. Mend what is marked FAULT above: database." in capsys.readouterr().out


@pytest.mark.parametrize("pasted", [" a.b-c ", "'a.b-c'", "“Bot a.b-c”", 'export DISCORD_TOKEN="a.b-c"'])
def test_what_is_copied_along_with_a_token_is_taken_off(pasted):
    assert unwrapped(pasted) == "a.b-c"


@pytest.mark.parametrize(
    ("held", "exists", "answer", "encrypted"),
    [
        ({"DISCORD_TOKEN": "t"}, False, "", False),
        ({"BACKSCROLL_DATABASE": "postgresql://127.0.0.1:9/db"}, False, None, False),
        ({DATABASE_KEY: raw_key(1)}, False, None, True),
        ({"DISCORD_TOKEN": "t"}, True, "", False),
        ({}, True, "", True),
        ({"BACKSCROLL_NEW_DATABASE_KEY": raw_key(1)}, True, "y", True),
    ],
    ids=["perhaps in Docker", "PostgreSQL", "has a key", "is in use", "was tried in the terminal", "encrypts it"],
)
def test_no_key_locks_the_bot_out_of_its_database(tmp_path, typed, held, exists, answer, encrypted):
    async def create():
        async with open_store(str(path)):
            pass

    path = tmp_path / "memory.db"
    typed.append(answer)
    env_file.write({"BACKSCROLL_DATABASE": str(path)} | held)
    if exists:
        asyncio.run(create())
    database.set_up(Settings(), has_tokens="DISCORD_TOKEN" in held, discord="DISCORD_TOKEN" in held)
    assert bool(key := env_file.read().get(DATABASE_KEY, "")) == encrypted
    assert key == raw_key(1) or raw_key(1) not in held.values()
    assert not exists or query(path, "SELECT count(*) FROM log", key) == [(0,)]


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")]
)
def test_writing_loses_nothing_that_was_in_the_file(tmp_path, encoding, newline):
    before = "# The café's bot\nA=first\n\nexport A='o\nld'  # why\nB=\nOTHER = \"${x} y\""
    after = "# The café's bot\nA=first\n\n# export A='o\n# ld'  # why\nexport A=new\nB=b\n"
    after += "OTHER = \"${x} y\"\nC='it\\'s #1'\n"
    (real := tmp_path / "real").write_bytes(before.replace("\n", newline).encode(encoding))
    (link := tmp_path / ".env").symlink_to(real)
    env_file.write({"A": "new", "B": "b", "C": "it's #1"}, link)
    assert real.read_bytes() == after.replace("\n", newline).encode(encoding)
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o600 and {*tmp_path.iterdir()} == {link, real}


def test_a_file_that_cannot_be_read_is_left_as_it_is(tmp_path):
    (path := tmp_path / ".env").write_text(text := f'A=1\n{DATABASE_KEY}="unclosed\n')
    with pytest.raises(InputError, match="line 2"):
        env_file.write({DATABASE_KEY: "new"}, path)
    assert path.read_text() == text
