"""What the core hears of Discord's messages, edits and deletes."""

import pytest

from bot.domain.errors import PlatformError, StorageError
from bot.domain.places import Place
from tests.fakes.fake_discord import FORUM, VOICE, iso, user_json

RICH = {"type": "rich", "title": "Build 7 failed", "fields": [{"name": "Branch", "value": "main"}]}


@pytest.mark.parametrize(("mention", "addressed"), [("bot", True), ("role", True), (None, False)])
async def test_a_mention_of_the_bot_or_its_role_addresses_it(live, mention, addressed):
    incoming = await live.received(live.fake.say(live.general, live.mina, "hello  *there*", mention))
    assert (incoming.addressed, incoming.for_others) == (addressed, False)
    assert (incoming.said.text, incoming.said.author.name) == ("hello  *there*", "Mina")
    assert incoming.place == Place(f"discord:{live.fake.server}:{live.general.id}")


async def test_a_reply_to_the_bot_addresses_it_and_its_own_posts_are_not_heard(live):
    request = live.fake.say(live.general, live.mina, "hi", "bot")
    post = live.fake.messages[await live.sender.post(live.place(live.general), "Hello", request.id, 0)]
    await live.sender.edit(live.place(live.general), post.id, "Hello!")
    incoming = await live.received(live.fake.say(live.general, live.joon, "why?", reply_to=post))
    assert incoming.addressed and not incoming.for_others
    assert (incoming.said.reply_to, incoming.quoted.text, incoming.quoted.author.is_self) == (post.id, "Hello!", True)
    assert live.core.order == ["connected", "receive", "receive"]


async def test_mentioning_or_replying_to_somebody_else_is_for_others(live):
    fake, here = live.fake, live.general
    joons, own, gone = (fake.say(here, by, "earlier") for by in (live.joon, live.mina, live.joon))
    fake.delete(gone)
    cases = [
        (fake.say(here, live.mina, "what?", reply_to=joons), True),
        (fake.say(here, live.mina, "what?", reply_to=gone), True),
        (fake.say_with(here, live.mina, "look", mentions=[user_json(live.joon)]), True),
        (fake.say_with(here, live.mina, "look", mention_roles=[str(int(fake.server) + 1)]), True),
        (fake.say_with(here, live.mina, "@here", mention_everyone=True), True),
        (fake.say(here, live.mina, "I mean", reply_to=own), False),
    ]
    for message, for_others in cases:
        incoming = await live.received(message)
        assert (incoming.addressed, incoming.for_others) == (False, for_others)
    assert (await live.received(cases[0][0])).quoted.id == joons.id


async def test_a_quote_that_discord_left_out_is_fetched(live):
    first = live.fake.say(live.general, live.joon, "the plan")
    reference = {"channel_id": live.general.id, "message_id": first.id}
    reply = live.fake.say_with(live.general, live.mina, "what?", "bot", type=19, message_reference=reference)
    assert (await live.received(reply)).quoted.text == "the plan"


async def test_markup_reaches_the_core_as_words(live):
    fake, secret = live.fake, live.fake.rootless_thread(live.general, "layoffs", private=True)
    typed = (
        f"ask <@{live.joon.id}>, <@&{int(fake.server) + 1}> or <@!{fake.bot.id}> in <#{live.random.id}> <#{secret.id}> "
        "<a:party:123> at <t:1700000000:R> <https://example.com/a> </memory show:5> `<@1>` <@2> <t:9999999999999>"
    )
    nicknamed = {**user_json(live.joon), "member": {"nick": "Jo", "roles": [], "flags": 0}}
    message = fake.say_with(live.general, live.mina, typed, "role", mentions=[nicknamed], member={"nick": "미나"})
    said = (await live.received(message)).said
    assert said.author.name == "미나"
    assert said.text == (
        "ask @Jo, @Admins or @Backscroll in #random #private-thread :party: at 2023-11-14 22:13 UTC "
        "https://example.com/a /memory show `<@1>` @unknown-user <t:9999999999999>"
    )


async def test_another_apps_embeds_and_layouts_are_its_text(live):
    app = live.fake.member("CI", bot=True)
    layout = [{"type": 17, "components": [{"type": 10, "content": "Retry?"}]}]
    said = (await live.received(live.fake.say_with(live.general, app, "", embeds=[RICH], components=layout))).said
    assert said.author.is_bot and said.text == "Build 7 failed\nBranch: main\nRetry?"


@pytest.mark.parametrize("kind", ["article", "rich"])
async def test_a_link_preview_leaves_an_apps_text_as_it_was(live, kind):
    message = live.fake.say(live.general, live.fake.member("Poster", bot=True), "see https://x.example/a/1")
    live.fake.unfurl(message, {"type": kind, "url": "https://old.example/a/1", "description": "A page"})
    [(_, said)] = await live.until(lambda: live.seen["edited"])
    assert said == (await live.received(message)).said


async def test_a_link_preview_on_a_members_message_is_no_edit(live):
    message = live.fake.say(live.general, live.mina, "see https://x.example/a/1")
    live.fake.unfurl(message, {"type": "article", "url": "https://x.example/a/1", "description": "A page"})
    live.fake.edit(message, "see https://x.example/a/2")
    [(_, said)] = await live.until(lambda: live.seen["edited"])
    assert said.text == "see https://x.example/a/2"


async def test_a_forward_brings_its_text_and_files_and_is_no_reply(live):
    snapshot = {
        "type": 0, "content": "ship it", "embeds": [RICH], "timestamp": iso(0), "edited_timestamp": None,
        "attachments": [live.fake.attachment("log.txt", b"ok")],
    }  # fmt: skip
    reference = {"type": 1, "channel_id": live.random.id, "message_id": "1"}
    wire = {"message_snapshots": [{"message": snapshot}], "message_reference": reference}
    incoming = await live.received(live.fake.say_with(live.general, live.mina, "", **wire))
    assert incoming.said.full_text() == "[forwarded]\nship it\nBuild 7 failed\nBranch: main"
    assert (incoming.said.reply_to, incoming.for_others, len(incoming.said.forwards[0].attachments)) == (None, False, 1)


async def test_attachments_are_read_on_demand(live):
    file = live.fake.attachment("a.txt", b"notes", "text/plain; charset=utf-8")
    expired = live.fake.attachment("b.bin", b"") | {"url": f"{live.fake.url}/attachments/0"}
    message = live.fake.say_with(live.general, live.mina, "read", "bot", attachments=[file, expired])
    first, second = (await live.received(message)).said.attachments
    assert (first.name, first.media_type, first.size, await first.read()) == ("a.txt", "text/plain", 5, b"notes")
    assert second.media_type == ""
    with pytest.raises(PlatformError):
        await second.read()


async def test_discords_own_notices_are_ignored(live):
    for kind in (6, 7, 18, 21, 46):
        live.fake.say_with(live.general, live.mina, "notice", "bot", type=kind)
    await live.flush()
    assert live.seen["receive"] == []


async def test_threads_forum_posts_and_voice_chat_have_their_places(live):
    fake = live.fake
    public, private = fake.rootless_thread(live.general), fake.rootless_thread(live.general, private=True)
    for where in (public, private, fake.special_channel("lounge", type=VOICE)):
        incoming = await live.received(fake.say(where, live.mina, "hi", "bot"))
        assert incoming.place == live.place(where, where is private)
    post = fake.forum_post(fake.special_channel("help", type=FORUM), live.mina, "Boot loop", "Any idea?", "bot")
    incoming = await live.received(post)
    assert (incoming.place, incoming.said.text) == (live.place(post.place), "Boot loop\nAny idea?")


async def test_events_in_an_archived_thread_keep_their_place_and_order(live):
    thread = live.fake.rootless_thread(live.general, private=True)
    live.fake.archive(thread)
    messages = [live.fake.say(thread, live.mina, str(number)) for number in range(10)]
    live.fake.edit(messages[0], "changed")
    live.fake.delete(messages[0])
    await live.until(lambda: live.seen["deleted"])
    place = live.place(thread, private=True)
    assert [(i.place, i.said.id) for i in live.seen["receive"]] == [(place, message.id) for message in messages]
    assert live.core.order[-2:] == ["edited", "deleted"] and live.seen["deleted"] == [(place, [messages[0].id])]


async def test_messages_from_before_the_start_can_be_edited_and_deleted(rig):
    first, *rest = (rig.fake.say(rig.general, rig.mina, text, "bot") for text in "abc")
    private = rig.fake.say(rig.fake.dm(rig.mina), rig.mina, "d")
    await rig.start()
    rig.fake.edit(first, "Friday")
    rig.fake.bulk_delete(rest)
    await rig.flush()
    rig.fake.delete(private)
    rig.fake.dispatch("MESSAGE_DELETE", {"id": "5", "channel_id": "6", "guild_id": "7"})
    await rig.until(lambda: len(rig.seen["deleted"]) == 3)
    [(place, said)] = rig.seen["edited"]
    assert (place, said.id, said.text) == (rig.place(rig.general), first.id, "Friday") and said.edited > 0
    assert rig.seen["deleted"] == [
        (place, [message.id for message in rest]),
        (rig.place(private.place), [private.id]),
        (Place("discord:7:6"), ["5"]),
    ]


async def test_deleted_threads_and_channels_are_told_even_if_never_cached(live):
    thread = live.fake.rootless_thread(live.general, private=True)
    live.fake.archive(thread)
    live.fake.delete_place(thread)
    live.fake.delete_place(live.random)
    await live.until(lambda: len(live.seen["place_deleted"]) == 2)
    assert live.seen["place_deleted"] == [live.place(thread, private=True), live.place(live.random)]


async def test_a_storage_failure_is_one_log_line_and_the_channel_goes_on(live, caplog):
    async def fail_once(name):
        live.core.before = None
        raise StorageError("the disk is full")

    live.core.before = fail_once
    live.fake.say(live.general, live.mina, "my secret", "bot")
    await live.flush()
    [record] = caplog.records
    assert "the disk is full" in record.getMessage() and not record.exc_info


async def test_an_odd_payload_does_not_end_the_session(live):
    live.fake.dispatch("MESSAGE_UPDATE", {"id": "1", "channel_id": live.general.id})
    await live.flush()
    assert live.fake.connections == 1


async def test_a_forwards_author_is_learned_from_the_original_and_named_only_if_all_can_see_that(live):
    for source, name in ((live.random, "Joon"), (live.fake.channel("staff", readers=[live.joon, live.mina]), "")):
        original = live.fake.say(source, live.joon, "ship it")
        snapshot = {"type": 0, "content": "ship it", "embeds": [], "attachments": [], "timestamp": iso(5)}
        wire = {
            "message_snapshots": [{"message": snapshot | {"edited_timestamp": None}}],
            "message_reference": {"type": 1, "channel_id": source.id, "message_id": original.id},
        }
        (forward,) = (await live.received(live.fake.say_with(live.general, live.mina, "", **wire))).said.forwards
        assert (forward.id, forward.author.id, forward.author.name, forward.time) == (
            original.id,
            live.joon.id,
            name,
            5,
        )


async def test_a_channel_is_named_only_where_every_reader_can_see_it(live):
    fake = live.fake
    staff, leads = fake.channel("staff", readers=[live.mina, live.joon]), fake.channel("leads", readers=[live.mina])
    typed = f"<#{live.random.id}> <#{staff.id}> <#{fake.rootless_thread(staff, 'pay').id}> <#{leads.id}>"
    for place, shown in (
        (live.general, "#random #private-channel #private-channel #private-channel"),
        (fake.rootless_thread(staff), "#random #staff #pay #private-channel"),
        (leads, "#random #staff #pay #leads"),
    ):
        assert (await live.received(fake.say(place, live.mina, typed))).said.text == shown
    fake.command(live.general, live.joon, "search", {"text": typed})
    [call] = await live.until(lambda: live.seen["command"])
    assert call.options["text"] == "#random #staff #pay #private-channel"


@pytest.mark.parametrize("content_intent", [True, False])
async def test_an_edit_says_that_it_dropped_the_mention(rig, content_intent):
    rig.fake.content_intent = content_intent
    await rig.start()
    asked = await rig.received(message := rig.fake.say(rig.general, rig.mina, "Any idea?", "bot"))
    message.mention = None
    rig.fake.edit(message, "Any idea, Ada?")
    await rig.flush()
    ((_, said),) = rig.seen["edited"]
    assert (asked.said.addressed, said.addressed, bool(said.edited)) == (True, False, True)


async def test_an_edit_that_adds_the_mention_is_heard_as_a_request_but_never_as_a_command(live):
    message = live.fake.say(live.general, live.mina, "Any idea?")
    message.mention = "bot"
    live.fake.edit(message, "Any idea, bot?")
    live.fake.edit(message, "!memory forget-me")
    await live.flush()
    assert live.core.order == ["connected", "receive", "edited", "receive", "edited"]
    assert live.seen["receive"][-1].addressed and live.seen["receive"][-1].said.edited
