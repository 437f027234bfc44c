"""What the core hears of what happens in Slack."""

import asyncio

import pytest

from adapters.slack import names
from bot.domain.errors import PlatformError
from tests.fakes.adapter_rig import until
from tests.fakes.fake_slack import BOT_TOKEN, FakeSlack
from tests.fakes.slack_rig import SlackRig


async def test_a_top_level_mention_belongs_to_its_own_thread(rig, slack):
    for channel in (rig.general, slack.group_dm(rig.mina, rig.joon)):
        message = slack.say(channel, rig.mina, "Hello", "bot")
        new = await rig.received(message)
        assert (new.place, new.addressed, new.said.text) == (rig.place(slack.thread(message)), True, "Hello")
        assert (new.said.author.id, new.said.author.name, new.said.author.is_bot) == (rig.mina.id, "Mina", False)


async def test_a_mention_with_no_text_is_still_addressed(rig, slack):
    new = await rig.received(slack.send(rig.general, rig.mina, rig.mention))
    assert (new.addressed, new.said.text) == (True, "")


@pytest.mark.parametrize("kinds", [("message", "app_mention"), ("app_mention", "message")])
async def test_a_mention_is_heard_once_and_with_its_files_whichever_twin_comes_first(rig, slack, kinds):
    fields = {"channel": rig.general.id, "user": rig.mina.id, "ts": "1.000001", "text": f"{rig.mention} look"}
    for kind in kinds:
        files = {"subtype": "file_share", "files": [slack.file("a.txt", b"words")]} if kind == "message" else {}
        slack.emit({"type": kind, **fields, **files})
    await rig.flush()
    (new,) = rig.seen["receive"]
    assert (new.addressed, new.said.text, await new.said.attachments[0].read()) == (True, "look", b"words")


async def test_a_mention_that_comes_without_its_twin_is_the_same_message(rig, slack):
    fields = {"channel": rig.general.id, "user": rig.mina.id, "ts": "1.000001", "text": f"{rig.mention} come in"}
    for kind in ("app_mention", "message"):
        slack.emit({"type": kind, **fields})
        await rig.flush()
    alone, twin = rig.seen["receive"]
    assert alone == twin


async def test_the_model_sees_names_and_plain_links(rig, slack):
    secret = slack.channel("layoffs", readers=[rig.mina])
    markup = f"{rig.mention}: <@{rig.joon.id}> <#{rig.random.id}|> <#{secret.id}> <https://a.test/?b&amp;c|it> &lt;3"
    new = await rig.received(slack.send(rig.general, rig.mina, markup))
    assert new.said.text == "@Joon #random #private-channel it (https://a.test/?b&c) <3"


@pytest.mark.parametrize("markup", ["<@U1>, you?", "<!here> lunch", "<!subteam^S1|@ops> help"])
async def test_a_message_that_mentions_others_is_for_them(rig, slack, markup):
    thread = rig.thread()
    assert (await rig.received(slack.send(thread, rig.mina, markup))).for_others
    assert not (await rig.received(slack.send(thread, rig.mina, f"and you, {rig.mention}?"))).for_others


@pytest.mark.parametrize("subtype", ["thread_broadcast", "file_share", "me_message"])
async def test_what_people_write_is_heard_whatever_its_subtype(rig, slack, subtype):
    thread = rig.thread()
    assert (await rig.received(slack.send(thread, rig.mina, "Hi", subtype=subtype))).place == rig.place(thread)


async def test_slacks_notices_and_the_bots_own_posts_are_not_heard(rig, slack):
    for subtype in ("channel_join", "channel_topic", "channel_convert_to_private", "pinned_item"):
        slack.send(rig.general, rig.mina, f"{rig.mention} has joined", subtype=subtype)
    post = await rig.sender.post(rig.place(rig.general), "One", "1.1", 0)
    await rig.sender.edit(rig.place(rig.general), post, "Two")
    await rig.flush()
    assert rig.core.order == ["connected"]


async def test_another_apps_blocks_and_attachments_are_its_text(rig, slack):
    blocks = [{"type": "header", "text": {"type": "plain_text", "text": "Disk full"}}]
    attachments = [{"fields": [{"title": "Host", "value": "db1"}]}, {"from_url": "https://a.test", "text": "preview"}]
    message = slack.send(rig.general, slack.member("Pager", bot=True), "", blocks=blocks, attachments=attachments)
    said = (await rig.received(message)).said
    assert (said.text, said.author.name, said.author.is_bot) == ("Disk full\nHost: db1", "Pager", True)


async def test_a_message_shared_within_its_thread_is_a_quote(rig, slack):
    thread = rig.thread()
    original = slack.say(thread, rig.joon, "It is <late>")
    new = await rig.received(slack.send(thread, rig.mina, f"{rig.mention} why?", attachments=[slack.share(original)]))
    assert (new.said.text, new.said.reply_to) == ("why?", original.id)
    assert (new.quoted.id, new.quoted.author.id, new.quoted.text) == (original.id, rig.joon.id, "It is <late>")


async def test_a_share_that_a_deletion_could_not_find_is_a_forward(rig, slack):
    for elsewhere in (rig.random, rig.thread()):
        share = slack.share(slack.say(elsewhere, rig.joon, "It is late"))
        new = await rig.received(slack.send(rig.general, rig.mina, f"{rig.mention} why?", attachments=[share]))
        assert (new.quoted, new.said.full_text()) == (None, "why?\n[forwarded from Joon]\nIt is late")
        assert [(forward.id, forward.author.id) for forward in new.said.forwards] == [(share["ts"], rig.joon.id)]


async def test_a_link_preview_is_neither_a_quote_nor_an_edit(rig, slack):
    thread = rig.thread()
    preview = slack.share(slack.say(thread, rig.joon, "Linked")) | {"is_share": False}
    new = await rig.received(slack.send(thread, rig.mina, "See this", attachments=[preview]))
    assert (new.quoted, new.said.text) == (None, "See this")
    message = slack.say(thread, rig.mina, "See that")
    message.wire["attachments"] = [preview]
    slack.deliver_edit(message, message.text)
    await rig.flush()
    assert rig.seen["edited"] == []


async def test_an_edit_names_a_place_whose_homes_hold_the_message(rig, slack):
    for place in (rig.general, rig.thread(), slack.dm(rig.mina)):
        message = slack.say(place, rig.mina, "Monday", "bot")
        slack.edit(message, "Friday")
        await rig.flush()
        shown, said = rig.seen["edited"][-1]
        assert (await rig.received(message)).place.session in shown.homes(said.id)
        assert (said.id, said.text, said.edited) == (message.id, "Friday", pytest.approx(message.edited, abs=1e-3))


async def test_deletions_are_heard_for_replies_roots_and_the_bots_own_posts(rig, slack):
    thread = rig.thread()
    reply = slack.say(thread, rig.mina, "Hello")
    post = await rig.sender.post(rig.place(thread), "Hi", reply.id, 0)
    for key in (thread.id, reply.id, post):
        slack.delete(slack.messages[key])
    await rig.flush()
    here = rig.place(thread)
    assert rig.seen["deleted"] == [(rig.place(rig.general), [thread.id]), (here, [reply.id]), (here, [post])]
    assert rig.seen["edited"] == []


async def test_a_message_edited_into_a_command_leaves_the_history(rig, slack):
    message = slack.say(rig.general, rig.mina, "A secret", "bot")
    slack.edit(message, "!memory show")
    await rig.flush()
    assert (rig.seen["deleted"], rig.seen["edited"]) == ([(rig.place(rig.general), [message.id])], [])


async def test_deleted_and_renumbered_channels_are_heard(rig, slack):
    slack.emit({"type": "channel_deleted", "channel": "C1"})
    slack.emit({"type": "group_deleted", "channel": "G2"})
    slack.emit({"type": "channel_id_changed", "old_channel_id": "G3", "new_channel_id": "C3"})
    slack.emit({"type": "channel_left", "channel": "C4"})
    await rig.flush()
    assert [place.session for place in rig.seen["place_deleted"]] == [f"{rig.server}:C1", f"{rig.server}:G2"]
    assert rig.seen["channel_moved"] == [(f"{rig.server}:G3", f"{rig.server}:C3")]


async def test_a_channel_keeps_its_order_while_a_name_is_fetched_and_holds_up_no_other(rig, slack):
    await rig.received(slack.say(rig.general, rig.joon, "known"))
    slack.gates["users.info"] = asyncio.Event()
    slack.say(rig.general, rig.mina, "first")
    second = slack.say(rig.general, rig.joon, "second")
    await rig.received(slack.say(rig.random, rig.joon, "elsewhere"))
    slack.gates["users.info"].set()
    await rig.received(second)
    assert [new.said.text for new in rig.seen["receive"]] == ["known", "elsewhere", "first", "second"]


async def test_names_are_cached_within_a_bound(slack, monkeypatch):
    monkeypatch.setattr(names, "CACHED_NAMES", 2)
    async with SlackRig(slack).running() as rig:
        for member in (rig.mina, rig.mina, rig.joon, rig.ada, rig.mina):
            await rig.received(slack.say(rig.general, member, "Hello"))
    asked = [call["user"] for call in slack.called("users.info")]
    assert asked == [slack.bot.id, rig.mina.id, rig.joon.id, rig.ada.id, rig.mina.id]


async def test_a_message_is_heard_even_if_its_authors_name_is_not_to_be_had(rig, slack):
    slack.faults["users.info"] = [500]
    assert (await rig.received(slack.say(rig.general, rig.mina, "Hello"))).said.author.name == rig.mina.id


async def attached(rig, file):
    return (await rig.received(rig.slack.send(rig.general, rig.mina, "", files=[file]))).said.attachments[0]


async def test_a_file_is_fetched_with_the_token_and_only_when_it_is_read(rig, slack):
    file = await attached(rig, slack.file("page.html", b"<html>mine</html>", "text/html"))
    assert (file.name, file.media_type, file.size, slack.downloads) == ("page.html", "text/html", 17, [])
    assert await file.read() == b"<html>mine</html>"
    assert slack.downloads == [f"Bearer {BOT_TOKEN}"]


async def test_a_file_in_a_shared_channel_is_looked_up_first(rig, slack):
    file = await attached(rig, {"id": slack.file("a.txt", b"words")["id"], "file_access": "check_file_info"})
    assert (file.name, await file.read()) == ("a.txt", b"words")


async def test_the_login_page_is_not_taken_for_the_file(rig, slack):
    slack.scopes = "chat:write"
    with pytest.raises(PlatformError, match="files:read"):
        await (await attached(rig, slack.file("a.txt", b"words"))).read()


async def test_the_token_never_goes_to_another_host(rig):
    async with FakeSlack() as other:
        with pytest.raises(PlatformError, match="not kept by Slack"):
            await (await attached(rig, other.file("a.txt", b"words"))).read()
        assert other.downloads == []


async def test_events_of_another_workspace_are_acknowledged_and_ignored(rig, slack):
    slack.emit({"type": "message", "channel": "C1", "user": rig.mina.id, "ts": "1.1", "text": "Hi"}, team="T77")
    slack.emit({"type": "app_uninstalled"}, team="T77")
    await until(lambda: len(slack.acknowledged) == 2)
    assert rig.core.order == ["connected"]


async def test_an_edit_that_adds_the_mention_is_heard_once_where_it_would_be_answered(rig, slack):
    message = slack.say(rig.general, rig.mina, "Any idea?")
    message.mention = "bot"
    slack.edit(message, "Any idea, bot?")
    slack.emit({**slack._message_json(message), "type": "app_mention", "channel": rig.general.id})
    await rig.flush()
    assert rig.core.order == ["connected", "receive", "edited", "receive"]
    new = rig.seen["receive"][-1]
    assert (new.addressed, new.place) == (True, rig.place(slack.thread(message))) and new.said.edited


async def test_an_edit_says_that_it_dropped_the_mention(rig, slack):
    asked = await rig.received(message := slack.say(rig.general, rig.mina, "Any idea?", "bot"))
    message.mention = None
    slack.edit(message, "Any idea, Ada?")
    await rig.flush()
    assert [asked.said.addressed, *(said.addressed for _, said in rig.seen["edited"])] == [True, False]


async def test_an_edit_never_runs_a_command(rig, slack):
    fields = {"channel": rig.general.id, "user": rig.mina.id, "ts": "1.000001", "edited": {"ts": "2.000000"}}
    slack.emit({"type": "app_mention", "text": f"{rig.mention} !memory forget-me", **fields})
    await rig.flush()
    assert rig.seen["command"] == rig.seen["receive"] == []


async def test_a_person_who_posts_through_an_app_is_a_person_and_a_bot_is_not(rig, slack):
    app = {"bot_id": "B77", "app_id": "A77", "bot_profile": {"name": "Relay"}}
    for member, name in ((rig.mina, "Mina"), (slack.member("Pager", bot=True), "Relay")):
        author = (await rig.received(slack.send(rig.general, member, f"{rig.mention} hi", **app))).said.author
        assert (author.id, author.name, author.is_bot) == (member.id, name, member.bot)
        slack.send(rig.general, member, f"{rig.mention} !memory show", **app)
    await rig.flush()
    assert [call.caller.id for call in rig.seen["command"]] == [rig.mina.id]


async def test_a_command_names_a_private_channel_only_to_its_members(rig, slack):
    secret = slack.channel("layoffs", readers=[rig.mina])
    for member in (rig.mina, rig.joon):
        slack.send(rig.general, member, f"{rig.mention} !memory search <#{secret.id}>")
        await rig.flush()
    assert [call.words for call in rig.seen["command"]] == ["search #layoffs", "search #private-channel"]


async def test_a_channel_is_named_only_where_every_reader_can_see_it(rig, slack):
    guest, secret = slack.guest("Gus"), slack.channel("layoffs", readers=[rig.mina])
    slack.joined = {rig.general: [rig.mina], rig.random: [rig.mina, guest]}
    markup = f"<#{rig.general.id}|general> <#{rig.random.id}> <#{secret.id}|layoffs> <#C404|merger>"
    for place, shown in (
        (rig.general, "#general #random #private-channel"),
        (secret, "#general #random #layoffs"),
        (slack.dm(guest), "#private-channel #random #private-channel"),
        (slack.shared_channel("partners"), "#private-channel #private-channel #private-channel"),
    ):
        assert (await rig.received(slack.send(place, rig.mina, markup))).said.text == f"{shown} #private-channel"
