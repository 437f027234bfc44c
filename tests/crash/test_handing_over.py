"""Two cores on one PostgreSQL, in this process, so that the test decides which of them gets what, and when."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from bot.domain import notices
from bot.domain.errors import StorageError
from bot.domain.messages import Attachment, Incoming
from bot.domain.places import Place
from bot.turn import scheduler
from tests.fakes.adapter_rig import until
from tests.fakes.rig import GENERAL, Rig
from tests.fakes.stock import admit

DM = Place("slack:T1:D1")


@pytest.fixture
async def rigs(postgres_url):
    async with AsyncExitStack() as stack:
        one, two = [await stack.enter_async_context(Rig(postgres_url)) for _ in range(2)]
        for rig in (one, two):
            rig.core.platforms |= {"discord": one.platform, "slack": one.platform}
        yield one, two


def answered(rig):
    return [post.request_id for post in rig.platform.posts.values()]


async def test_slack_messages_that_reach_two_processes_in_the_wrong_order_are_answered_in_the_right_one(
    rigs, monkeypatch
):
    monkeypatch.setattr(scheduler, "_STRAGGLERS", 1.5)  # a busy test machine is slower than the real wait allows for
    one, two = rigs
    first, second = one.said("First"), one.said("Second")
    await two.service.receive(Incoming(DM, second, True))
    await asyncio.sleep(0.1)
    await one.service.receive(Incoming(DM, first, True))
    await asyncio.gather(one.service.idle(), two.service.idle())
    assert answered(one) == [first.id, second.id]


async def test_a_turn_goes_to_the_process_that_has_its_image(rigs):
    one, two = rigs
    gate = asyncio.Event()

    async def held_up(_):
        await gate.wait()
        return "Noted."

    async def read():
        return b"\x89PNG\r\n\x1a\n"

    one.model.reply = held_up
    await one.send("First")
    await until(lambda: one.model.replies)
    picture = one.said("What is this?", attachments=(Attachment("cat.png", "image/png", 8, read),))
    await two.service.receive(Incoming(GENERAL, picture, True))
    gate.set()
    await asyncio.gather(one.service.idle(), two.service.idle())
    assert len(one.model.replies) == 1 and two.model.replies[0].messages[-1].images


async def test_processes_that_wait_behind_a_dead_ones_turn_do_not_keep_each_other_from_taking_it(rigs):
    one = rigs[0]
    await admit(one.store, 0, "Left behind")
    later = [one.said("Second"), one.said("Third")]
    for rig, said in zip(rigs, later, strict=True):
        await rig.service.receive(Incoming(GENERAL, said, True))
    await until(lambda: len(answered(one)) == 3)
    assert answered(one) == ["0", *(said.id for said in later)]


async def test_a_message_that_cannot_be_stored_gets_one_notice_however_often_it_comes(monkeypatch):
    async def fail(*_):
        raise StorageError("the disk is full")

    async with Rig() as rig:
        monkeypatch.setattr(rig.store.turns, "admit", fail)
        incoming = Incoming(GENERAL, rig.said("Hello"), True)
        for _ in range(3):
            await rig.service.receive(incoming)
        await rig.service.idle()
        assert rig.posted == [notices.CANNOT_STORE]
