"""What a new server is told: the greeting with its button, and the next step."""

import asyncio
import shutil
import time
from pathlib import Path

import pytest

from bot.commands.parse import parse
from bot.domain import notices
from bot.domain.commands import Call
from bot.domain.errors import CannotPostError
from bot.domain.places import Place
from tests.fakes.driver import DAY, canary, fact
from tests.fakes.fake_site import FakeSite
from tests.fakes.past import PastRig
from tests.fakes.rig import ADA, GENERAL, RANDOM
from tests.fakes.world import button, shown


async def test_a_bot_invited_before_its_first_start_says_hello_once_and_leads_an_admin_step_by_step(chat):
    platform = chat.platform
    platform.past(chat.random, chat.mina, fact(word := canary()), DAY)
    if platform.name == "discord":
        platform.joined_at[platform.server] = time.time() - 3 * DAY
    else:
        platform.extras[platform.bot.id] = {"updated": int(time.time()) - 3 * DAY}
    async with FakeSite() as site:
        site.pages["/guide.md"] = "# Guide\n\nThe gym opens at nine."
        chat.bot.environment |= site.environment()
        await chat.start()
        hello = await chat.offered("learn")
        assert (hello.place, hello.only_for, hello.pings) == (chat.general, None, set())
        await chat.restart()
        await chat.press(hello, "learn", by=chat.mina)
        assert "only an admin" in platform.posts[-1].text
        await chat.press(hello, "learn", by=chat.ada)
        assert "This would read 2 channels" in platform.posts[-1].text and not chat.bot.stores(word)
        platform.press(platform.posts[-1], chat.ada)
        await chat.until(lambda: "`/knowledge add" in shown(chat.posts), "the suggestion of documents")
        assert chat.bot.stores(word)
        example = f"`/knowledge add {'text:' * (platform.name == 'discord')}https://docs.example.org/`"
        assert example in chat.posts[-1].text and example in (await chat.knowledge(chat.general, "add")).text
        await chat.knowledge(chat.general, "add", text=f"{site.url}/guide.md")
        review = "setting:auto-answer value:review scope:" if platform.name == "discord" else "auto-answer review "
        await chat.until(lambda: f"`/memory set {review}channel`" in shown(chat.posts), "the suggestion of review")
    assert [post for post in platform.posts if button(post, "learn")] == [hello]


async def greet(rig, *places: Place):
    for place in places:
        await rig.service.invited(place)
        await rig.service.outbox.send_due()
        await rig.service.outbox.tasks.wait_for_current(5)
    return [post.place for post in rig.platform.posts.values() if post.text == notices.GREETING]


async def test_a_greeting_that_was_refused_is_posted_at_the_next_invitation_and_at_no_later_one():
    async def refuse(*_):
        raise CannotPostError("no access")

    async with PastRig() as rig:
        rig.platform.send = refuse
        assert await greet(rig, GENERAL) == []
        del rig.platform.send
        assert await greet(rig, RANDOM, RANDOM, GENERAL) == [RANDOM]


async def test_invitations_that_come_together_lead_to_one_greeting(database_target):
    async with PastRig(database_target) as rig:
        await asyncio.gather(*map(rig.service.invited, [GENERAL, RANDOM] * 3))
        assert len(await greet(rig, GENERAL)) == 1


@pytest.mark.parametrize("release", ["a5e21e5", "146ada6"])
async def test_a_server_that_had_the_bot_before_an_upgrade_is_not_greeted(tmp_path, release):
    stored = shutil.copyfile(Path(__file__).parents[2] / "fixtures" / release / "plain.sqlite", tmp_path / "memory.db")
    async with PastRig(stored) as rig:
        await rig.service.connected("discord", [GENERAL.server, (new := Place("discord:77:1")).server])
        assert await greet(rig, GENERAL, new) == [new]


@pytest.mark.parametrize("cause", ["allowed_servers", "default_respond", "knew the bot", "has learned"])
async def test_a_server_is_not_greeted_if_the_bot_is_shut_out_or_no_longer_new(cause):
    variables = {cause: "off"} if "_" in cause else {}
    async with PastRig(**variables) as rig:
        if cause == "knew the bot":
            await rig.say("Hello")
            await rig.service.gaps.connected("discord", [GENERAL.server])
        elif cause == "has learned":
            await rig.service.invited(GENERAL)
            await rig.command("learn confirm")
        assert await greet(rig, RANDOM) == []


@pytest.mark.parametrize(
    ("documents", "settings", "suggested"),
    [
        (False, {}, ["/knowledge add"]),
        (True, {}, ["staff-channel", "auto-answer"]),
        (True, {"staff-channel": "<#11>"}, ["auto-answer"]),
        (True, {"auto-answer": "on"}, []),
    ],
)
async def test_no_step_is_suggested_that_has_been_taken(documents, settings, suggested):
    async with FakeSite() as site, PastRig(private_hosts=site.host) as rig:
        site.pages["/guide.md"] = "# Guide\n\nThe gym opens at nine."
        await rig.command("learn server confirm")
        if documents:
            await rig.command(f"/knowledge add {site.url}/guide.md")
        for name, value in settings.items():
            assert "did not work" not in (await rig.command(f"set {name} {value}")).text
        await rig.read()
        steps = ["/knowledge add", "/memory learn", "staff-channel", "auto-answer"]
        assert [step for step in steps if step in rig.posted[-1]] == suggested


@pytest.mark.parametrize(
    ("setting", "value", "read"),
    [
        ("auto-answer", "review channel", {"value": "review", "scope": "channel"}),
        ("persona", "You run this channel", {"value": "You run this channel"}),
    ],
)
def test_a_scope_that_is_typed_into_discords_box_for_the_value_is_understood(setting, value, read):
    call = Call(GENERAL, ADA, True, "set", options={"setting": setting, "value": value})
    assert parse(call)[1] == {"setting": setting, **read}
