"""Ratings, and the way from a reply to a person."""

import asyncio

import pytest

from bot.desk import outbox
from bot.domain import notices
from bot.domain.audience import OPEN, Audience
from bot.domain.errors import CannotPostError, PlatformError
from bot.domain.messages import Reaction
from bot.domain.places import Place
from bot.turn.people import asks_for_person
from tests.fakes.rig import ADA, GENERAL, JOON, MINA, Rig

DESK = Place("discord:1:50")
HELP, SOLVED = notices.HELP_BUTTON, notices.SOLVED_BUTTON


@pytest.fixture
async def rig(database_target):
    async with Rig(database_target) as rig:
        rig.platform.audience = {GENERAL.session: OPEN, DESK.session: OPEN}
        await rig.command("set staff-channel <#50>")
        yield rig


async def replied(rig, by=MINA):
    question = await rig.say("Where is the key?", by=by)
    return next(post for post in rig.platform.posts.values() if post.request_id == question.id)


async def sent(rig, place=DESK):
    await rig.service.outbox.send_due()
    await rig.service.outbox.tasks.wait()
    return [post for post in rig.platform.posts.values() if post.key and post.place == place]


async def press(rig, post, button, by=MINA):
    pressing = asyncio.create_task(rig.press(post, button, by))
    while not pressing.done():
        await sent(rig)
        await asyncio.wait([pressing], timeout=0.01)
    return pressing.result().text


async def react(rig, post, kind, by=MINA, *, added=True):
    rig.now += 1
    await rig.service.reacted(post.place, post.id, Reaction(kind, by.id), added=added)


async def ratings(rig):
    return dict(await rig.store.database.read(lambda tx: tx.rows("SELECT member, kind FROM ratings")))


async def test_a_member_has_one_rating_of_a_reply_and_can_take_it_back(rig):
    rig.model.reply = lambda request: "word " * 500
    await replied(rig)
    first, second = rig.platform.posts.values()
    assert "only the member who asked" in await press(rig, first, SOLVED, JOON)
    await press(rig, first, SOLVED)
    await react(rig, second, "up")
    await react(rig, second, "up", added=False)
    await react(rig, first, "up", JOON)
    await react(rig, second, "down", JOON)
    assert await ratings(rig) == {MINA.id: "up", JOON.id: "down"}
    await react(rig, second, "down", JOON, added=False)
    assert await ratings(rig) == {MINA.id: "up", JOON.id: "up"} and not await sent(rig)
    await rig.command("forget-me confirm", by=JOON)
    await rig.command("opt-out", by=JOON)
    await react(rig, first, "down", JOON)
    await react(rig, second, "down", ADA)
    assert await ratings(rig) == {MINA.id: "up", ADA.id: "down"}
    await rig.service.deleted(GENERAL, [first.request_id])
    assert not await ratings(rig) and not await sent(rig)


async def test_a_correction_that_shortens_a_reply_drops_the_ratings_of_the_posts_that_go(rig):
    rig.model.reply = lambda request: "word " * 500
    await replied(rig)
    first, second = rig.platform.posts.values()
    await react(rig, first, "down")
    await react(rig, second, "down", JOON)
    await rig.command("/knowledge correct last Under the mat")
    assert second.id not in rig.platform.posts and await ratings(rig) == {MINA.id: "down"}


async def test_staff_are_told_once_of_a_reply_and_can_correct_it_from_there(rig):
    rig.platform.link = lambda place, message_id: f"https://discord.com/channels/1/10/{message_id}"
    post = await replied(rig)
    for member in (JOON, MINA):
        await react(rig, post, "down", member)
        await sent(rig)
    assert "told the staff" in await press(rig, post, HELP)
    (note,) = await sent(rig)
    assert all(part in note.text for part in (post.id, post.request_id, "asks for a person")) and not note.pings
    assert "only staff" in (await rig.press(note, "correct", JOON, check_only=True)).text
    await rig.press(note, "correct", text="Under the mat")
    assert "Under the mat" in post.text


@pytest.mark.parametrize("calls", [False, True])
async def test_a_note_to_staff_waits_out_a_failed_look_up_of_permissions(rig, calls):
    post, known = await replied(rig), rig.platform.audience
    rig.platform.audience = {}
    if calls:
        assert "keep trying" in await press(rig, post, HELP)
    else:
        await react(rig, post, "down")
    assert not await sent(rig)
    rig.platform.audience, rig.now = known, rig.now + 60
    assert len(await sent(rig)) == 1


async def test_one_member_cannot_flood_the_staff_channel_and_it_hears_of_no_private_place(rig):
    for _ in range(5):
        await react(rig, await replied(rig), "down", JOON)
    assert len(await sent(rig)) == 3
    rig.platform.audience[GENERAL.session] = Audience(members={MINA.id: frozenset()})
    await react(rig, post := await replied(rig), "down")
    assert "Nobody is set up" in await press(rig, post, HELP) and len(await sent(rig)) == 3


async def test_only_the_asker_calls_a_person_and_a_doubtful_send_pings_once(rig, monkeypatch):
    await rig.command("set hand-off <@1>")
    post, send = await replied(rig), rig.platform.send
    monkeypatch.setattr(outbox, "SETTLING_SECONDS", 0)

    async def refused(place, post, key):
        raise CannotPostError("no permission")

    async def unconfirmed(place, post, key):
        await send(place, post, key)
        raise PlatformError("timed out")

    assert "only the member who asked" in await press(rig, post, HELP, ADA)
    assert "must be" in (await rig.command(f"{HELP.words} {post.id}", by=MINA)).text
    rig.platform.send = refused
    assert "nobody has been told" in await press(rig, post, HELP)
    rig.platform.send = unconfirmed
    assert "keep trying" in await press(rig, post, HELP)
    rig.now += 60
    await sent(rig)
    assert "already called" in await press(rig, post, HELP)
    assert [[one.id for one in call.pings] for call in await sent(rig, GENERAL)] == [[ADA.id]]


async def test_a_member_who_asks_for_a_human_after_a_reply_is_offered_one(rig):
    await rig.command("set hand-off <@1>")
    await replied(rig)
    await rig.say("can I talk to a human?", by=JOON, addressed=False)
    assert not await sent(rig, GENERAL)
    for _ in range(2):
        await rig.say("that didn't work, can I talk to a human?", addressed=False)
    (offer,) = await sent(rig, GENERAL)
    assert not offer.pings and "called a person" in await press(rig, offer, "help")


@pytest.mark.parametrize(
    ("text", "asks"),
    [
        ("Human please", True), ("I need a real person", True), ("can a mod help?", True), ("转人工", True),
        ("let me speak with someone from support", True), ("I want a human-readable date", False),
        ("How do I talk to the admin API?", False), ("I need a person object here", False),
    ],
)  # fmt: skip
def test_only_asking_for_a_person_counts(text, asks):
    assert asks_for_person(text) == asks


async def test_a_bad_reply_in_a_thread_reaches_staff_and_a_person_on_each_platform(chat):
    desk = chat.platform.channel("desk", readers=[chat.ada])
    await chat.start()
    for setting, value in (("staff-channel", f"<#{desk.id}>"), ("hand-off", f"<@{chat.joon.id}>")):
        await chat.command(chat.general, "set", setting=setting, value=value)
    reply = (await chat.ask(thread := chat.thread())).post
    await chat.react(reply, "👎", by=chat.mina)
    note = await chat.offered("correct")
    chat.say(thread, "That didn't work, can I talk to a human?", mention=None)
    await chat.press(await chat.offered("help"), "help", by=chat.mina)
    assert [post.place for post in chat.posts if chat.joon.id in post.pings] == [thread]
    await chat.press(note, "correct", by=chat.ada, text="Ask at the gate")
    assert "Ask at the gate" in reply.text and [post for post in chat.posts if post.place is desk] == [note]
