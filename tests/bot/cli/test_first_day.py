"""What a new operator types, and what they are told."""

import subprocess
import tomllib

import pytest

from adapters.discord.setup import instructions
from bot.cli import build_parser, doctor, mcp
from bot.domain.errors import InputError
from bot.domain.ports import Check
from bot.settings.environment import parse_config
from docs.generate import ROOT
from tests.bot.cli.test_command_line import Shell
from tests.fakes.fake_openai import FakeOpenAI


def test_version_prints_the_projects(capsys):
    with pytest.raises(SystemExit, match="0"):
        build_parser().parse_args(["--version"])
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert capsys.readouterr().out == f"backscroll {version}\n"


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


@pytest.mark.parametrize(
    ("faults", "warnings", "verdict"),
    [
        (0, 0, "All is well."),
        (0, 1, "No faults. The bot can run despite 1 warning."),
        (1, 0, "1 fault to mend."),
        (2, 2, "2 faults to mend, and 2 warnings."),
    ],
)
async def test_doctor_ends_with_one_line_that_counts_what_it_found(monkeypatch, capsys, faults, warnings, verdict):
    found = [Check("a", False, "broken")] * faults + [Check("b", True, "odd", warning=True)] * warnings

    async def run_check(subject, *_):
        return found if subject == "model" else []

    monkeypatch.setattr(doctor, "run_check", run_check)
    assert await doctor.main(None, parse_config({})) == bool(faults)
    assert capsys.readouterr().out.splitlines()[len(found) :] == [verdict]


@pytest.mark.parametrize(
    ("in_venv", "command"), [(True, "scripts/in-venv true"), (False, "'/my bot/python' -m pip install '.[mcp]'")]
)
async def test_mcp_says_how_to_install_its_package_where_the_bot_is(tmp_path, monkeypatch, in_venv, command):
    monkeypatch.setattr(mcp, "find_spec", lambda _: None)
    monkeypatch.setattr("sys.prefix", str(tmp_path))
    monkeypatch.setattr("sys.executable", "/my bot/python")
    if in_venv:
        (tmp_path / "requirements.lock.installed").touch()
    with pytest.raises(InputError) as raised:
        await mcp.main(None, parse_config({}))
    assert str(raised.value).endswith(f"run: {command}")


def test_the_discord_steps_make_a_key_and_ask_for_a_privacy_policy_before_the_first_start():
    before_start = instructions(parse_config({})).partition("backscroll run")[0]
    assert "BACKSCROLL_DATABASE_KEY=" in before_start and "Privacy Policy URL" in before_start
    [command] = (line for line in before_start.splitlines() if "python3" in line)
    assert len(subprocess.check_output(command, shell=True).strip()) > 40
