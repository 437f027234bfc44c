"""Whatever changes while the model writes, the post obeys it."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from bot.domain.audience import OPEN, Audience
from bot.domain.errors import PlatformError
from tests.fakes.rig import ADA, GENERAL, JOON, RANDOM, Rig, text_of


async def close(rig):
    rig.platform.audience[RANDOM.session] = Audience(members={JOON.id: frozenset()})


async def hide_the_past(rig):
    rig.platform.hides_past = lambda place: True


CHANGES = {
    "permissions": close,
    "hidden past": hide_the_past,
    "reach": lambda rig: rig.command("set reach channel server"),
    "lost access": lambda rig: rig.service.access_lost(GENERAL.server, [RANDOM.session]),
    "respond": lambda rig: rig.command("set respond off server"),
    "ignored": lambda rig: rig.command(f"/knowledge ignore <@{JOON.id}>"),
}


@pytest.fixture
async def rig():
    async with Rig(default_listen="all", default_reach="server") as rig:
        rig.platform.audience = {GENERAL.session: OPEN, RANDOM.session: OPEN}
        await rig.say("The locker code is quokka", RANDOM, JOON, addressed=False)
        rig.model.reply = answer
        yield rig


def answer(request):
    return "It is quokka." if "quokka" in text_of(request) else "No idea."


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("how", ["reply", "draft", "ask"])
async def test_a_change_during_the_model_call_holds_for_the_post(rig, change, how, monkeypatch):
    monkeypatch.setattr("bot.turn.delivery._FIRST_DRAFT", 0)
    seen = []

    async def reply(request):
        if len(rig.model.replies) == 1:
            await CHANGES[change](rig)
            if how == "draft":
                rig.model.on_text(answer(request))
                await asyncio.sleep(0.05)
                seen.extend(rig.posted)
        return answer(request)

    rig.model.reply = reply
    if how == "ask":
        seen.append((await rig.command("ask What is the locker code?", by=ADA)).text)
    else:
        await rig.say("What is the locker code?")
    assert "quokka" in text_of(rig.model.replies[0]) and "quokka" not in " ".join([*seen, *rig.posted])
    assert change == "respond" or [*seen, *rig.posted] == ["No idea."]


async def test_a_member_who_is_ignored_while_a_turn_waits_for_the_model_is_left_out_of_its_first_prompt(rig):
    gate = rig.service.scheduler.shared.gate
    enter = gate.enter

    @asynccontextmanager
    async def waiting(server):
        await CHANGES["ignored"](rig)
        async with enter(server):
            yield

    gate.enter = waiting
    await rig.say("What is the locker code?")
    assert [answer(request) for request in rig.model.replies] == rig.posted == ["No idea."]


@pytest.mark.parametrize("change", [None, *CHANGES])
async def test_a_reply_that_waited_out_an_outage_is_checked_again(rig, change, monkeypatch):
    monkeypatch.setattr("bot.turn.delivery._RETRY_PAUSES", ())
    post, failures = rig.platform.post, [PlatformError("Down"), PlatformError("Down")]

    async def failing(*arguments):
        if not failures:
            return await post(*arguments)
        if change and len(failures) == 1:
            await CHANGES[change](rig)
        raise failures.pop()

    rig.platform.post = failing
    await rig.say("What is the locker code?")
    assert rig.posted == {None: ["It is quokka."], "respond": []}.get(change, ["No idea."])
