"""A retention that erases much is planned once, goes in steps, and holds up no other server."""

import asyncio

import pytest

from bot.domain.places import Place
from bot.forgetting import retention
from tests.fakes.rig import Rig, text_of

DAY = 86_400


@pytest.fixture
async def rig(database_target, monkeypatch):
    monkeypatch.setattr(retention, "_STEP", 100)
    async with Rig(database_target, default_listen="all", default_retention="30d", concurrency=2) as rig:
        for number in range(12):
            await rig.say(f"The code is zq{number}x", addressed=False)
        rig.now += 20 * DAY
        rig.model.reply = lambda request: "It was zq0x."
        await rig.ask("What is the code?")
        await rig.say("The wombat stays", addressed=False)
        rig.model.replies, rig.model.reply = [], lambda request: "Noted."
        rig.now += 20 * DAY
        yield rig


async def test_those_who_ask_meanwhile_wait_for_one_erasure_and_other_servers_do_not(rig, monkeypatch):
    steps, begun, release, erase = [], asyncio.Event(), asyncio.Event(), retention.erase

    async def held(core, selection, thorough):
        begun.set()
        await release.wait()
        steps.append((await erase(core, selection, thorough=thorough)).selected)

    monkeypatch.setattr(retention, "erase", held)
    for channel in range(10, 15):
        await rig.send("What is the code?", Place(f"discord:1:{channel}"))
    await begun.wait()
    assert "Noted" in (await asyncio.wait_for(rig.command("ask Hello?", Place("discord:2:20")), 20)).text
    release.set()
    await rig.service.idle()
    assert sum(steps) == 12 and 0 < min(steps) <= max(steps) < 6
    prompts = " ".join(map(text_of, rig.model.replies))
    assert len(rig.model.replies) == 6 and "wombat" in prompts and "zq" not in prompts
