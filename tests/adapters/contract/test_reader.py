"""`PlatformReader`: history, audiences and links."""

import pytest

from bot.domain.audience import may_feed
from bot.domain.commands import Answer
from bot.domain.errors import RateLimitError


def texts(messages):
    return [said.text for said in messages]


async def test_an_id_from_elsewhere_has_no_link(any_rig):
    assert any_rig.reader.link((await any_rig.ask("Hello")).place, "D1:3") is None


async def test_a_channel_that_cannot_be_looked_up_has_no_audience(any_rig):
    unknown = f"{any_rig.server}:404"
    assert unknown not in await any_rig.reader.audiences((await any_rig.ask("Hello")).place, [unknown])


async def test_a_link_leads_to_its_message(rig):
    message = rig.fake.say(rig.general, rig.mina, "Hello")
    assert rig.fake.link(message) in rig.reader.link(rig.place(rig.general), message.id)


async def test_history_gives_a_message_as_its_event_did(rig):
    new = await rig.ask("1 < 2 & so on")
    assert list((await rig.reader.latest(new.place, 10)).messages) == [new.said]


async def test_the_latest_page_says_how_far_back_it_is_whole(rig):
    ids = [rig.fake.unheard(rig.general, rig.mina, str(number)).id for number in range(130)]
    part, whole = [await rig.reader.latest(rig.place(rig.general), limit) for limit in (110, 200)]
    assert ([said.id for said in part.messages], [said.id for said in whole.messages]) == (ids[20:], ids)
    assert part.since >= whole.messages[19].time and whole.since == 0


async def test_the_latest_page_has_the_bots_own_posts(rig, asked):
    place, request = asked
    post = await rig.sender.post(place, "Hi", request, 0)
    messages = (await rig.reader.latest(place, 10)).messages
    assert [(said.id, said.author.is_self) for said in messages] == [(request, False), (post, True)]


async def test_history_shows_edits_and_leaves_out_what_was_deleted(rig):
    changed, gone = (rig.fake.say(rig.general, rig.mina, text) for text in ("Monday", "Oops"))
    rig.fake.edit(changed, "Friday")
    rig.fake.delete(gone)
    [said] = (await rig.reader.latest(rig.place(rig.general), 10)).messages
    assert (said.id, said.text) == (changed.id, "Friday") and said.edited


async def test_a_threads_start_has_the_bots_replies_but_no_command_or_its_answer(rig):
    thread, rig.core.answer = rig.thread(), Answer("Noted.", private=False)
    rig.fake.say(thread, rig.mina, "!memory remember this", "bot")
    await rig.posted()
    await rig.sender.post(rig.place(thread), "A reply", thread.id, 0)
    messages = await rig.reader.thread_start(rig.place(thread), rig.fake.say(thread, rig.mina, "So?").id, 10)
    assert [(said.text, said.author.is_self) for said in messages] == [("Something new", False), ("A reply", True)]


async def test_a_threads_start_is_its_root_if_it_still_exists_and_the_last_replies_before_a_message(rig):
    thread = rig.thread()
    place, replies = rig.place(thread), [rig.fake.say(thread, rig.mina, f"r{number}") for number in range(7)]
    assert texts(await rig.reader.thread_start(place, replies[5].id, 2)) == ["Something new", "r3", "r4"]
    rig.fake.delete(rig.fake.messages[thread.id])
    assert texts(await rig.reader.thread_start(place, replies[1].id, 2)) == ["r0"]


async def test_a_channel_that_turns_private_stops_feeding_at_once(rig):
    target, source = rig.place(rig.thread()), rig.place(rig.random).channel
    before = await rig.reader.audiences(target, [source])
    assert may_feed(before[source], before[target.channel])
    rig.make_private(rig.random, [rig.ada, rig.mina, rig.joon])
    await rig.flush()
    after = await rig.reader.audiences(target, [source])
    assert not may_feed(after.get(source), after[target.channel])


@pytest.mark.parametrize(("count", "people"), [(1200, 5), (1200, 300), (2300, 5)])
async def test_a_long_thread_is_read_in_order_with_few_requests(rig, count, people):
    thread, members = rig.thread(), [rig.fake.member(f"Member {number}") for number in range(people)]
    wire = {"files": [{"id": "F1", "file_access": "check_file_info"}]} if rig.fake.name == "slack" else {}
    sent = [rig.fake.unheard(thread, members[n % people], str(n), wire=wire) for n in range(count)]
    await rig.flush()
    before = rig.fake.requests.total()
    page = await rig.reader.latest(rig.place(thread), 2000)
    expected = [rig.fake.messages[thread.id], *sent][-2000:]
    assert [(said.id, said.author.name) for said in page.messages] == [(m.id, m.author.name) for m in expected]
    assert page.since == (0 if count < 2000 else page.messages[0].time)
    assert rig.fake.requests.total() - before <= 22


async def checked(rig, place, messages):
    """Asks until all are settled, as the core does. Returns what is gone, what was edited, and the reads."""
    left, gone, changed, reads = [one.id for one in messages], set(), {}, 0
    while left:
        found, reads = await rig.reader.check(rig.place(place), left, urgent=True), reads + 1
        gone, changed = gone | set(found.gone), changed | {said.id: said.text for said in found.changed if said.edited}
        assert found.gone or found.present
        left = [one for one in left if one not in {*found.gone, *found.present}]
    return gone, changed, reads


@pytest.mark.parametrize("in_thread", [False, True])
async def test_a_check_finds_changes_behind_any_number_of_newer_messages(rig, in_thread):
    where = rig.thread() if in_thread else rig.general
    sent = [rig.fake.unheard(where, rig.mina, str(number)) for number in range(1200)]
    rig.fake.edit(sent[3], "Friday")
    for message in (sent[0], sent[5], sent[600]):
        rig.fake.delete(message)
    assert await checked(rig, where, sent[1:10]) == ({sent[5].id}, {sent[3].id: "Friday"}, 1)
    assert (await checked(rig, where, sent[::200]))[0] == {sent[0].id, sent[600].id}


async def test_a_check_tells_a_deleted_root_from_a_deleted_thread(rig):
    thread = rig.thread()
    root, reply = rig.fake.messages[thread.id], rig.fake.say(thread, rig.mina, "Yes")
    assert (await checked(rig, thread, [reply, root]))[0] == set()
    rig.fake.delete(root)
    assert (await checked(rig, thread, [reply, root]))[0] == {root.id}
    rig.fake.delete(reply)
    del rig.fake.places[thread.id]
    assert await rig.reader.check(rig.place(thread), [reply.id], urgent=False) is None


async def test_an_urgent_check_is_refused_before_it_would_meet_a_rate_limit(rig):
    rig.fake.rate_limits, message = True, rig.fake.unheard(rig.general, rig.mina, "Hello")
    with pytest.raises(RateLimitError):
        for _ in range(60):
            await checked(rig, rig.general, [message])
    assert not rig.fake.requests["429"]
