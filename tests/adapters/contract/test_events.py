"""`Events`: what an adapter tells the core, and what it does with a command's answer."""

import asyncio

from bot.domain.commands import Answer


async def test_a_request_arrives_with_its_author_and_without_the_mention(any_rig):
    new = await any_rig.ask("Hello 수영 & <3")
    assert (new.addressed, new.for_others, new.said.text) == (True, False, "Hello 수영 & <3")
    assert (new.said.author.name, new.said.author.is_bot, new.place.server) == ("Mina", False, any_rig.server)


async def test_a_typed_command_is_one_call_that_is_answered_and_no_message(any_rig):
    await any_rig.type_command("k 4")
    [call] = any_rig.seen["command"]
    assert (call.words, call.caller.name, any_rig.seen["receive"]) == ("k 4", "Mina", [])
    assert any_rig.shown() == [any_rig.core.answer.text]


async def test_without_a_mention_only_a_dm_is_addressed_and_a_message_belongs_where_it_was_written(rig):
    for place, addressed in ((rig.fake.dm(rig.mina), True), (rig.general, False), (rig.thread(), False)):
        new = await rig.received(rig.fake.say(place, rig.mina, "Hello"))
        assert (new.place, new.addressed) == (rig.place(place), addressed)


async def test_the_bots_own_posts_and_edits_are_not_heard_but_their_deletion_is(rig):
    request = rig.fake.say(rig.general, rig.mina, "Hello")
    post = await rig.sender.post(place := rig.place(rig.general), "One", request.id, 0)
    await rig.sender.edit(place, post, "Two")
    rig.fake.delete(rig.fake.messages[post])
    await rig.flush()
    assert rig.core.order == ["connected", "receive", "deleted"] and rig.seen["deleted"] == [(place, [post])]


async def test_a_message_its_edit_and_its_deletion_are_heard_in_order(rig):
    message = rig.fake.say(rig.general, rig.mina, "Monday")
    rig.fake.edit(message, "Friday")
    rig.fake.delete(message)
    await rig.flush()
    [(place, said)] = rig.seen["edited"]
    assert rig.core.order == ["connected", "receive", "edited", "deleted"]
    assert (place, said.id, said.text) == (rig.place(rig.general), message.id, "Friday") and said.edited
    assert rig.seen["deleted"] == [(place, [message.id])]


async def test_a_message_that_an_edit_addresses_to_the_bot_comes_again(rig):
    message = rig.fake.say(rig.general, rig.mina, "Any idea?")
    message.mention = "bot"
    rig.fake.edit(message, "Any idea, bot?")
    await rig.flush()
    assert rig.core.order == ["connected", "receive", "edited", "receive"]
    assert rig.seen["receive"][-1].addressed and rig.seen["receive"][-1].said.edited


async def test_a_slow_channel_keeps_its_order_and_holds_up_no_other(rig):
    held, release = asyncio.Event(), asyncio.Event()

    async def hold_first(name):
        rig.core.before = None
        held.set()
        await release.wait()

    rig.core.before = hold_first
    first, second = (rig.fake.say(rig.general, rig.mina, text) for text in "ab")
    await held.wait()
    other = rig.fake.say(rig.random, rig.mina, "c")
    await rig.received(other)
    release.set()
    await rig.received(second)
    assert [incoming.said.id for incoming in rig.seen["receive"]] == [other.id, first.id, second.id]


async def test_an_attachment_can_be_read(rig):
    message = rig.fake.say(rig.general, rig.mina, "Look", wire=rig.fake.attached("a.txt", "text/plain", b"notes"))
    [file] = (await rig.received(message)).said.attachments
    assert (file.name, file.media_type, file.size, await file.read()) == ("a.txt", "text/plain", 5, b"notes")


async def test_a_deleted_channel_is_heard(rig):
    rig.delete_channel(rig.random)
    assert await rig.until(lambda: rig.seen["place_deleted"]) == [rig.place(rig.random)]


async def test_a_command_in_a_dm_needs_no_mention(rig):
    rig.fake.say(dm := rig.fake.dm(rig.mina), rig.mina, "!memory why")
    [post], [call] = await rig.posted(), rig.seen["command"]
    assert (call.place, call.words, post.place) == (rig.place(dm), "why", dm)


async def test_bots_give_no_commands(rig):
    rig.fake.say(rig.general, rig.fake.member("Robot", admin=True, bot=True), "!memory wipe server confirm", "bot")
    await rig.flush()
    assert rig.core.order == ["connected"]


async def test_no_answer_means_no_post(rig):
    rig.core.answer = None
    rig.fake.say(rig.general, rig.mina, "!memory show", "bot")
    await rig.flush()
    assert (len(rig.seen["command"]), rig.fake.posts) == (1, [])


async def test_a_slash_command_has_its_callers_rights_and_only_they_see_its_answer(rig):
    for number, member in enumerate((rig.ada, rig.mina), 1):
        rig.fake.command(rig.general, member, "show", {})
        post, call = (await rig.posted(number))[-1], rig.seen["command"][-1]
        assert (call.place, call.caller.id, call.is_admin) == (rig.place(rig.general), member.id, member.admin)
        assert (post.text, post.only_for) == (rig.core.answer.text, member)


async def test_an_announcement_is_for_all_to_see(rig):
    rig.core.answer = Answer("Set.", announcement="I store every message here.")
    rig.fake.command(rig.general, rig.ada, "show", {})
    readers = {post.text: post.only_for for post in await rig.posted(2)}
    assert readers == {"Set.": rig.ada, "I store every message here.": None}
