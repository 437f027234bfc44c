"""What a new operator types, and what they are told."""

import subprocess
import tomllib
from pathlib import Path

import pytest

from adapters.discord.setup import instructions
from bot.cli import build_parser, doctor
from bot.domain.errors import InputError
from bot.settings.environment import load_config, parse_config
from docs.generate import ROOT
from tests.bot.cli.test_command_line import Shell
from tests.fakes.fake_openai import FakeOpenAI


def test_version_prints_the_projects(capsys):
    with pytest.raises(SystemExit, match="0"):
        build_parser().parse_args(["--version"])
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert capsys.readouterr().out == f"backscroll {version}\n"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("BACKSCROLL_MODLE", "BACKSCROLL_MODEL"),
        ("BACKSCROLL_REACH", "BACKSCROLL_DEFAULT_REACH"),
        ("BACKSCROLL_K", "BACKSCROLL_DEFAULT_K"),
        ("BACKSCROLL_TOKENS", "BACKSCROLL_DEFAULT_TOKENS"),
        ("BACKSCROLL_RETENSION", "BACKSCROLL_DEFAULT_RETENTION"),
        ("BACKSCROLL_DEFUALT_LISTEN", "BACKSCROLL_DEFAULT_LISTEN"),
        ("BACKSCROLL_DB_KEY", "BACKSCROLL_DATABASE_KEY"),
        ("BACKSCROLL_DATABASE_URL", "BACKSCROLL_DATABASE"),
        ("BACKSCROLL_DISCORD_TOKEN", "DISCORD_TOKEN"),
        ("BACKSCROL_MODEL", "BACKSCROLL_MODEL"),
        ("backscroll_dms", "BACKSCROLL_DMS"),
        ("DISCORD_BOT_TOKEN", "DISCORD_TOKEN"),
        ("OPEN_AI_API_KEY", "OPENAI_API_KEY"),
        ("OPENAI_API_BASE", "OPENAI_BASE_URL"),
    ],
)
def test_a_misspelt_variable_is_named_with_the_one_that_was_meant(typed, meant):
    assert parse_config({typed: "hunter2"}).misspelt == (f"{typed} is ignored; did you mean {meant}?",)


def test_other_programs_variables_are_left_alone():
    others = ["PATH", "HOME", "DATABASE_URL", "MODEL", "OPENAI_ORG_ID", "SLACK_SIGNING_SECRET", "BACKGROUND_COLOR"]
    assert not parse_config(dict.fromkeys([*others, "DISCORD_TOKEN", "DISCORD_BOT_TOKEN"], "x")).misspelt


async def test_the_log_and_doctor_name_a_misspelt_variable_and_the_bot_still_answers(tmp_path):
    async with FakeOpenAI() as model:
        backscroll = Shell(tmp_path, model)
        chat = await backscroll("chat", lines="Hello", BACKSCROLL_MODLE="hunter2")
        checked = await backscroll("doctor", BACKSCROLL_MODLE="hunter2")
    sentence = "BACKSCROLL_MODLE is ignored; did you mean BACKSCROLL_MODEL?"
    assert (chat.returncode, chat.stdout) == (0, "Noted. ack1z\n") and sentence in chat.stderr
    assert f"WARN  variables: {sentence}" in checked.stdout
    assert "hunter2" not in chat.stderr + checked.stdout


@pytest.mark.parametrize(
    ("exists", "variables", "mend"),
    [
        (False, {"DISCORD_TOKEN": "t"}, "set BACKSCROLL_DATABASE_KEY to a long random key"),
        (True, {"DISCORD_TOKEN": "t"}, "backscroll rekey"),
        (False, {"DISCORD_TOKEN": "t", "BACKSCROLL_DATABASE_KEY": "key"}, None),
        (False, {"DISCORD_TOKEN": "t", "BACKSCROLL_DATABASE": ":memory:"}, None),
        (True, {"SLACK_BOT_TOKEN": "t"}, None),
    ],
)
async def test_doctor_warns_a_discord_operator_of_an_unencrypted_database_and_still_passes(
    tmp_path, monkeypatch, capsys, exists, variables, mend
):
    async def nothing(_):
        return []

    for probe in ("discord.check", "slack.check", "models.check", "_tokenizer", "_embeddings"):
        monkeypatch.setattr(f"bot.cli.doctor.{probe}", nothing)
    if exists:
        (tmp_path / "memory.db").touch(0o600)
    config = parse_config({"BACKSCROLL_DATABASE": str(tmp_path / "memory.db")} | variables)
    assert await doctor.main(None, config) == 0
    warnings = [line for line in capsys.readouterr().out.splitlines() if line.startswith("WARN")]
    assert [mend in line for line in warnings] == ([True] if mend else [])


def test_the_discord_steps_make_a_key_and_ask_for_a_privacy_policy_before_the_first_start():
    before_start = instructions(parse_config({})).partition("backscroll run")[0]
    assert "BACKSCROLL_DATABASE_KEY=" in before_start and "Privacy Policy URL" in before_start
    [command] = (line for line in before_start.splitlines() if "python3" in line)
    assert len(subprocess.check_output(command, shell=True).strip()) > 40


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_dotenv_is_read_however_it_was_saved(tmp_path, monkeypatch, encoding):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.environ", {})
    Path(".env").write_bytes("BACKSCROLL_DEFAULT_PERSONA=You’re the café’s bot\r\n".encode(encoding))
    assert load_config().rules.base["persona"] == "You’re the café’s bot"


def test_a_dotenv_with_a_letter_that_cannot_be_read_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(".env").write_bytes("# éééé\nBACKSCROLL_DATABASE_KEY=long-and-random".encode() + b"\x81")
    with pytest.raises(InputError, match="save it as UTF-8"):
        load_config()
