"""`doctor` and `setup discord`."""

import base64

import pytest

from adapters.discord.doctor import check
from adapters.discord.setup import instructions
from bot.settings.environment import parse_config


async def faults(rig, **environment):
    return [finding.detail for finding in await check(rig.config(**environment)) if not finding.ok]


async def test_a_sound_bot_passes_and_nothing_is_written(rig):
    checks = await check(rig.config())
    assert len(checks) == 5 and all(finding.ok for finding in checks)
    assert "optional: with View Audit Log" in checks[2].detail and "/knowledge" in checks[4].detail
    assert (rig.fake.identifies, rig.fake.command_writes, rig.fake.refused) == (0, 0, [])


@pytest.mark.parametrize(
    ("state", "environment", "mend"),
    [
        ({}, {"DISCORD_TOKEN": "wrong"}, "Reset Token"),
        ({"api_down": True}, {}, "BACKSCROLL_DISCORD_API_URL"),
        ({"content_intent": False}, {}, "Message Content Intent"),
        ({"application": {"interactions_endpoint_url": "https://example.com"}}, {}, "Interactions Endpoint URL"),
        ({"application": {"bot_require_code_grant": True}}, {}, "Code Grant"),
        ({"shards": 8}, {"BACKSCROLL_DISCORD_SHARDS": "0/2"}, "BACKSCROLL_DISCORD_SHARDS"),
        ({"granted": 1 << 10 | 1 << 11}, {}, "Read Message History"),
        ({}, {"BACKSCROLL_ALLOWED_SERVERS": "1"}, "BACKSCROLL_ALLOWED_SERVERS"),
    ],
)
async def test_each_fault_comes_with_its_mend(rig, state, environment, mend):
    vars(rig.fake).update(state)
    [fault] = await faults(rig, **environment)
    assert mend in fault


async def test_a_bot_in_no_server_gets_its_invite_link(rig):
    rig.fake.absent.add(rig.fake.server)
    [fault] = await faults(rig)
    assert f"client_id={rig.fake.bot.id}&" in fault


def test_the_invite_link_comes_from_the_token_which_is_not_shown():
    token = base64.b64encode(b"1234567890123456789").decode().rstrip("=") + ".middle.secret"
    text = instructions(parse_config({"DISCORD_TOKEN": token}))
    assert "client_id=1234567890123456789&scope=bot+applications.commands&permissions=274878024832" in text
    assert token not in text


@pytest.mark.parametrize("token", ["", "a", "client-secret", "////.x.y"])
def test_setup_needs_no_token(token):
    assert "client_id=APPLICATION_ID" in instructions(parse_config({"DISCORD_TOKEN": token}))
