"""Reading the past of channels and threads."""

import asyncio
import time

import pytest

from adapters.slack import names, pace
from bot.domain.errors import CannotReadError, PlatformError, RateLimitError
from bot.domain.ports import PastPage, PastReader

DAY = 86_400


@pytest.fixture(autouse=True)
def short_minute(monkeypatch):
    monkeypatch.setattr(pace, "MINUTE", 0.01)


async def pages(rig, place, since=0.0, until=None, archived=True):
    found, cursor, until = [], "", until or time.time()
    while cursor is not None:
        found.append(await rig.reader.read_past(rig.place(place), since, until, cursor, archived=archived))
        cursor = found[-1].cursor
    return found


async def read(rig, place, **bounds):
    return sorted((new for page in await pages(rig, place, **bounds) for new in page.messages), key=lambda n: n.said.id)


def texts(messages):
    return [new.said.text for new in messages]


def fill(rig, place, count):
    return [rig.slack.past(place, rig.mina, f"m{number}", DAY - number) for number in range(count)]


async def test_a_channel_is_read_from_its_newest_page_with_one_request_each(rig, slack):
    sent, slack.page_size = fill(rig, rig.general, 5), 2
    found = await pages(rig, rig.general)
    assert isinstance(rig.reader, PastReader) and not rig.reader.cannot_read_text()
    assert [texts(page.messages) for page in found] == [["m3", "m4"], ["m1", "m2"], ["m0"]]
    assert [page.cursor for page in found] == [sent[3].id, sent[1].id, None]
    assert [(call["limit"], call.get("cursor")) for call in slack.called("conversations.history")] == [
        ("999", None)
    ] * 3


@pytest.mark.parametrize("kind", ["channel", "thread", "dm"])
@pytest.mark.parametrize("empty_pages", [0, 2])
async def test_both_ends_of_the_range_count_however_short_the_pages(rig, slack, kind, empty_pages):
    thread = slack.thread(slack.past(rig.random, rig.ada, "Root", 2 * DAY))
    place = {"channel": rig.general, "thread": thread, "dm": slack.dm(rig.mina)}[kind]
    sent, slack.page_size, slack.empty_pages = fill(rig, place, 9), 2, empty_pages
    found = await read(rig, place, since=float(sent[2].id), until=float(sent[6].id))
    assert texts(found) == ["m2", "m3", "m4", "m5", "m6"]


async def test_a_cursor_of_slacks_that_has_expired_is_dropped(rig, slack):
    fill(rig, rig.general, 1)
    slack.empty_pages, slack.faults["conversations.history"] = 1, [None, "invalid_cursor"]
    assert texts(await read(rig, rig.general)) == ["m0"]


async def test_a_channel_names_the_threads_with_new_replies_and_a_search_finds_the_oldest(rig, slack):
    since, threads = time.time() - DAY, {}
    for name, age, reply_age in (
        ("older", 900, 0.5),
        ("old", 16, 0.5),
        ("live", 14, 0.5),
        ("quiet", 3, 2),
        ("deleted", 2, 0.5),
    ):
        threads[name] = slack.thread(slack.past(rig.general, rig.ada, name, age * DAY))
        slack.past(threads[name], rig.mina, "Reply", reply_age * DAY)
    slack.messages[threads["deleted"].id].deleted = True
    slack.page_size = 2
    for bounds, named in (
        ({"archived": False}, ("deleted", "live", "old")),
        ({"until": since}, ("old", "older")),
        ({}, ("deleted", "live", "old", "older")),
    ):
        found = await pages(rig, rig.general, since, **bounds)
        assert not any(page.messages for page in found)
        assert {place: last for page in found for place, last in page.threads.items()} == {
            rig.place(threads[name]): float(threads[name].messages[-1].id) for name in named
        }
    assert (await pages(rig, threads["older"], since))[0].root.said.text == "older"
    assert [rig.reader.names_thread(rig.place(threads[name]), since) for name in ("old", "live")] == [False, True]


@pytest.mark.parametrize("mention", [None, "bot"])
async def test_a_thread_has_its_root_only_if_that_is_a_mention(rig, slack, mention):
    thread, slack.page_size = slack.thread(slack.past(rig.general, rig.ada, "Root", 2 * DAY, mention)), 2
    fill(rig, thread, 3)
    assert texts(await read(rig, thread)) == ["Root"] * bool(mention) + ["m0", "m1", "m2"]


@pytest.mark.parametrize("has_guest", [False, True])
async def test_messages_are_as_their_events_were(rig, slack, has_guest):
    secret = slack.channel("layoffs", readers=[rig.mina])
    slack.joined = {rig.random: [rig.mina], rig.general: [rig.mina, *([slack.guest("Gus")] if has_guest else [])]}
    share = slack.share(slack.say(rig.random, rig.joon, "Late"))
    sent = [
        slack.send(rig.general, rig.mina, f"{rig.mention} ask <@{rig.ada.id}> &amp; me", attachments=[share]),
        slack.send(rig.general, rig.joon, f"<#{rig.general.id}> <#{rig.random.id}> <#{secret.id}> <#C404>"),
        slack.send(rig.general, slack.member("Pager", bot=True), "", attachments=[{"text": "Disk full"}]),
    ]
    found = await read(rig, rig.general)
    assert found == [await rig.received(message) for message in sent]
    assert ("#random" in found[1].said.text) is not has_guest


@pytest.mark.parametrize("username", [None, "Deploys"])
async def test_a_webhooks_post_has_its_bots_id_and_a_name_live_and_later(rig, slack, username):
    hook = slack.member("CI", bot=True)
    message = slack.send(
        rig.general, hook, "Done", subtype="bot_message", user=None, bot_profile=None, username=username
    )
    (new,) = await read(rig, rig.general)
    assert new == await rig.received(message)
    assert (new.said.author.id, new.said.author.name, new.said.author.is_bot) == (
        f"B{hook.id[1:]}",
        username or "CI",
        True,
    )


async def test_own_posts_commands_and_notices_are_left_out(rig, slack):
    slack.past(rig.general, slack.bot, "A reply", 40)
    slack.past(rig.general, rig.mina, "!memory forget-me", 30, "bot")
    slack.past(rig.general, rig.mina, "has joined", 20, wire={"subtype": "channel_join"})
    slack.past(rig.general, rig.mina, "Kept", 10)
    assert texts(await read(rig, rig.general)) == ["Kept"]


async def test_a_deleted_place_is_empty(rig, slack):
    root = slack.past(rig.general, rig.mina, "Root", 10)
    root.deleted = True
    del slack.places[rig.random.id]
    assert await pages(rig, slack.thread(root)) == await pages(rig, rig.random) == [PastPage()]


async def test_a_refusal_comes_with_its_cure_unless_it_may_pass(rig, slack):
    with pytest.raises(CannotReadError, match="/invite"):
        await read(rig, slack.channel_without_bot("news"))
    slack.faults["conversations.history"] = ["internal_error"]
    with pytest.raises(PlatformError) as passing:
        await read(rig, rig.general)
    assert not isinstance(passing.value, CannotReadError)
    slack.scopes = slack.scopes.replace("channels:history,", "")
    with pytest.raises(CannotReadError, match=r"channels:history.*install the app again"):
        await read(rig, rig.general)


async def test_hundreds_of_authors_channel_mentions_and_files_cost_two_listings(rig, slack, monkeypatch):
    monkeypatch.setattr(names, "_FRESH_SECONDS", 0)
    people = [slack.member(f"Member {number}") for number in range(300)]
    channels = [slack.channel(f"topic-{number}") for number in range(10)]
    stub = {"files": [{"id": slack.file("a.txt", b"words")["id"], "file_access": "check_file_info"}]}
    for number, person in enumerate(people):
        slack.past(channels[number % 10], person, f"See <#{channels[number % 7].id}>", DAY - number, wire=stub)
    slack.requests.clear()
    found = [new.said for channel in channels for new in await read(rig, channel)]
    assert {said.author.name for said in found} == {person.name for person in people}
    assert {said.text for said in found} == {f"See #topic-{number}" for number in range(7)}
    assert slack.requests == {"conversations.history": 10, "users.list": 1, "conversations.list": 1}
    assert await found[0].attachments[0].read() == b"words"


async def test_authors_who_come_one_to_a_page_are_listed_too(rig, slack):
    slack.page_size = 1
    for number in range(20):
        slack.past(rig.general, slack.member("Somebody"), "Hello", DAY - number)
    slack.requests.clear()
    await read(rig, rig.general)
    assert slack.requests["users.info"] == 3


@pytest.mark.parametrize("method", ["users.info", "users.list", "conversations.list"])
async def test_a_failed_lookup_fails_the_page_but_an_unknown_user_does_not(rig, slack, method):
    slack.past(rig.general, rig.mina, "", DAY, wire={"text": f"<@U404> <#{rig.random.id}>"})
    slack.faults[method] = ["channel_not_found"]
    with pytest.raises(PlatformError) as failure:
        await read(rig, rig.general)
    assert not isinstance(failure.value, CannotReadError)
    (new,) = await read(rig, rig.general)
    assert (new.said.author.name, new.said.text) == ("Mina", "@U404 #random")


async def test_background_reads_wait_after_a_burst_and_replies_do_not(rig, slack, monkeypatch):
    monkeypatch.setattr(pace, "MINUTE", 6000)
    fill(rig, rig.general, 30)
    slack.page_size = 1
    reading = asyncio.create_task(pages(rig, rig.general))
    await rig.until(lambda: slack.requests["conversations.history"] == pace.BURST)
    for _ in range(5):
        await rig.reader.latest(rig.place(rig.random), 1)
    assert slack.requests["conversations.history"] == pace.BURST + 5
    reading.cancel()


async def test_the_calls_of_replies_count_against_background_reads(rig, slack, monkeypatch):
    monkeypatch.setattr(pace, "MINUTE", 1.0)
    slack.rate_limits, slack.minute, slack.page_size = True, 1.0, 1
    fill(rig, rig.general, 30)
    began = time.monotonic()
    await asyncio.gather(*(rig.reader.latest(rig.place(rig.random), 1) for _ in range(45)))
    assert len(await read(rig, rig.general)) == 30
    assert time.monotonic() - began > 1
    assert slack.requests["429"] == 0


async def test_a_rate_limit_is_waited_out(rig, slack):
    fill(rig, rig.general, 1)
    slack.faults["conversations.history"] = [429]
    assert texts(await read(rig, rig.general)) == ["m0"]


async def test_the_stand_in_holds_each_method_to_its_limit(rig, slack, monkeypatch):
    monkeypatch.setattr(pace, "MINUTE", 60)
    slack.rate_limits = True
    for _ in range(51):
        await rig.reader.audiences(rig.place(slack.dm(rig.mina)), [])
    assert not rig.reader._api.pace.has_room("conversations.info") and rig.reader._api.pace.has_room("users.info")
    assert (slack.requests["conversations.info"], slack.requests["429"]) == (51, 1)


async def test_a_check_reports_a_message_whose_file_was_deleted(rig, slack):
    message = slack.unheard(rig.general, rig.mina, "See this")
    message.wire["files"] = [{"id": "F1", "mode": "tombstone"}]
    found = await rig.reader.check(rig.place(rig.general), [message.id], urgent=True)
    assert [(said.text, said.attachments) for said in found.changed] == [("See this", ())]


async def test_optional_checks_leave_a_part_of_the_limit_to_later_replies(rig, slack, monkeypatch):
    monkeypatch.setattr(pace, "MINUTE", 60)
    place, ids = rig.place(rig.general), [slack.unheard(rig.general, rig.mina, "Hello").id]
    with pytest.raises(RateLimitError):
        for _ in range(50):
            await rig.reader.check(place, ids, urgent=True, optional=True)
    assert (await rig.reader.check(place, ids, urgent=True)).present
