"""Variables and .env files, as operators type and save them."""

from pathlib import Path

import pytest

from bot.domain.errors import InputError
from bot.settings.environment import load_config, parse_config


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
