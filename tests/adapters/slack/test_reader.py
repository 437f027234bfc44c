"""Reading history."""

import pytest

from bot.domain.commands import Answer
from bot.domain.errors import PlatformError
from bot.domain.places import parse_session
from tests.fakes.adapter_rig import until


def texts(messages):
    return [said.text for said in messages]


async def test_a_threads_start_is_its_root_even_an_apps_and_the_last_replies_before(rig, slack):
    root = slack.send(rig.general, slack.member("Pager", bot=True), "", attachments=[{"text": "Disk full"}])
    thread, slack.page_size = slack.thread(root), 2
    replies = [slack.say(thread, rig.mina, f"r{number}") for number in range(7)]
    assert texts(await rig.reader.thread_start(rig.place(thread), replies[5].id, 2)) == ["Disk full", "r3", "r4"]
    assert await rig.reader.thread_start(rig.place(thread), root.id, 2) == []
    slack.delete(root)
    assert texts(await rig.reader.thread_start(rig.place(thread), replies[1].id, 2)) == ["r0"]


async def test_commands_and_their_answers_are_not_read_back(rig, slack):
    thread, rig.core.answer = rig.thread(), Answer("Noted.", private=False)
    slack.say(thread, rig.mina, "!memory remember this", "bot")
    await until(lambda: slack.posts)
    await rig.sender.post(rig.place(thread), "A reply", "1.1", 0)
    messages = (await rig.reader.latest(rig.place(thread), 10)).messages
    assert [(said.text, said.author.is_self) for said in messages] == [("Something new", False), ("A reply", True)]


async def test_history_gives_a_message_as_its_event_did(rig, slack):
    share = slack.share(slack.say(rig.random, rig.joon, "Late"))
    message = slack.send(rig.general, rig.mina, f"{rig.mention} ask <@{rig.ada.id}> &amp; me", attachments=[share])
    new = await rig.received(message)
    assert list((await rig.reader.latest(new.place, 10)).messages) == [new.said]


@pytest.mark.parametrize("in_thread", [True, False])
async def test_the_latest_page_says_how_far_back_it_is_complete(rig, slack, in_thread):
    where, slack.page_size = rig.thread() if in_thread else rig.general, 2
    sent = [slack.say(where, rig.mina, f"m{number}") for number in range(5)]
    part, whole = [await rig.reader.latest(rig.place(where), limit) for limit in (3, 50)]
    assert (texts(part.messages), part.since) == (["m2", "m3", "m4"], float(sent[2].id))
    assert (len(whole.messages), whole.since) == (5 + in_thread, 0)


async def test_only_slacks_word_that_a_thread_is_deleted_counts_as_a_deletion(rig, slack):
    thread = rig.thread()
    slack.delete(slack.messages[thread.id])
    assert await rig.reader.latest(rig.place(thread), 10) is None
    for out_of_sight in (f"{rig.server}:C404", f"{rig.server}:{rig.general.id}:1500000000.000001"):
        with pytest.raises(PlatformError):
            await rig.reader.latest(parse_session(out_of_sight), 10)


async def test_links_need_no_call(rig, slack):
    place, slack.calls = parse_session(f"{rig.server}:C1:17.000001"), []
    assert rig.reader.link(place, "17.000001") == "https://workspace.invalid/archives/C1/p17000001"
    assert rig.reader.link(place, "18.000002") == "https://workspace.invalid/archives/C1/p18000002?thread_ts=17.000001"
    assert (rig.reader.link(place, "D1:3"), slack.calls) == (None, [])
