"""`catch-up`: what it reads, what it costs, and what it says of its gaps."""

import asyncio
import re
from collections import Counter
from dataclasses import replace

import pytest

from bot.commands.handlers import catch_up
from bot.domain import limits
from bot.domain.commands import Call
from bot.domain.errors import ContextOverflowError, ModelError, PlatformError
from bot.domain.messages import Author, Entry, Said
from bot.domain.model_calls import Completion
from bot.domain.places import Place
from bot.domain.ports import Channel, HistoryPage
from bot.import_export import seed
from bot.memory.catch_up import plan
from tests.fakes.driver import QUESTION, canary
from tests.fakes.fake_openai import Script
from tests.fakes.past import PastRig
from tests.fakes.rig import ADA, GENERAL, JOON, MINA, RANDOM, THREAD, calling, text_of
from tests.fakes.world import shown

DAY = 86_400
STAFF = Place("discord:1:13")
WORD = re.compile(r"zq\d+x")


def cite_events(request):
    """Notes on the lines that hold a decision."""
    found = re.findall(r"^(\d+)\. .*(decided \w+)", text_of(request), re.MULTILINE)
    return "\n".join(f"- They {what} [{number}]" for number, what in found) or "NOTHING"


@pytest.fixture
async def rig():
    async with PastRig(default_reach="server", default_listen="all") as rig:
        rig.platform.listed[STAFF] = Channel(STAFF, "staff")
        rig.platform.hidden[JOON.id] = {STAFF}
        rig.model.derive, rig.model.reply = cite_events, lambda request: "It was settled [1]."
        yield rig


async def fill(rig, count, place=GENERAL, days=6, every=100):
    """Each message has a word of its own, and some are decisions."""
    numbers = [next(rig._ids) for _ in range(count)]
    said = [
        Said(str(n), ADA, f"We {'mentioned' if at % every else 'decided'} zq{n}x over a long lunch by the river", time)
        for at, n in enumerate(numbers)
        for time in [rig.now - days * DAY * (1 - at / count)]
    ]
    await seed(rig.core, [Entry(place, one) for one in said])
    return said


def words(messages):
    return {word for said in messages for word in WORD.findall(said.text)}


def last_step(rig):
    return set(WORD.findall(text_of(rig.model.replies[-1])))


async def caught_up(rig, text="7d", by=MINA, place=GENERAL):
    rig.model.replies, rig.model.background = [], []
    answer = await rig.command(f"catch-up {text}", place, by)
    assert answer.private and not answer.announcement
    return answer.text


def sent(rig):
    return [word for call in rig.model.background for word in WORD.findall(text_of(call))]


async def stored(rig):
    return " ".join(await rig.store.database.read(lambda tx: tx.column("SELECT body FROM texts")))


async def test_every_message_is_read_once_and_each_point_links_to_its_message(rig):
    old, said = await fill(rig, 5, days=200), await fill(rig, 900)
    answer = await caught_up(rig)
    read = Counter(word for call in rig.model.background for word in WORD.findall(text_of(call)))
    assert read == Counter(words(said)) and words(old).isdisjoint(read)
    assert last_step(rig) == words(said[::100])
    assert f"[[1]]({rig.platform.link(GENERAL, said[0].id)})" in answer and "900 messages in #general" in answer
    assert {row.purpose for row in await rig.store.ledger.spending(GENERAL.server, member=MINA.id)} == {"catch-up"}
    assert "It was settled" not in await stored(rig)


async def test_later_callers_share_the_notes_even_for_a_shorter_period(rig):
    said = await fill(rig, 900)
    await caught_up(rig)
    await caught_up(rig, "3d", JOON)
    assert not rig.model.background and last_step(rig) == words(said[500::100])


async def test_notes_that_cite_nothing_never_bring_in_what_lies_before_the_period(rig):
    said = await fill(rig, 900)
    rig.model.derive = lambda request: " ".join(WORD.findall(text_of(request)))
    await caught_up(rig)
    await caught_up(rig, "60h")
    assert last_step(rig) == words(one for one in said if one.time >= rig.now - 60 * 3600)


async def test_two_callers_at_once_pay_for_the_notes_once(rig):
    said = await fill(rig, 900)
    await asyncio.gather(*(rig.command("catch-up 7d", by=member) for member in (MINA, JOON)))
    assert sum(len(WORD.findall(text_of(call))) for call in rig.model.background) == len(said)


async def test_a_delete_costs_one_chunk_and_takes_its_note_along(rig):
    said = await fill(rig, 900)
    await caught_up(rig)
    await rig.service.deleted(GENERAL, [said[400].id])
    assert words([said[400]]).isdisjoint(WORD.findall(await stored(rig)))
    await caught_up(rig)
    assert len(rig.model.background) == 1 and last_step(rig) == words(said[::100]) - words([said[400]])


async def test_a_delete_during_the_reading_reaches_neither_the_answer_nor_the_notes(rig):
    said = await fill(rig, 900)

    async def derive(request):
        await rig.service.deleted(GENERAL, [said[800].id])
        return cite_events(request)

    rig.model.derive = derive
    await caught_up(rig)
    assert last_step(rig) == words(said[:800:100]) and words([said[800]]).isdisjoint(WORD.findall(await stored(rig)))


async def test_a_chunk_never_mixes_channels_and_a_caller_gets_only_theirs(rig):
    public, secret = await fill(rig, 300), await fill(rig, 300, STAFF)
    await caught_up(rig, "everywhere 7d")
    for call in rig.model.background:
        assert any(set(WORD.findall(text_of(call))) <= words(channel) for channel in (public, secret))
    assert last_step(rig) == words([*public[::100], *secret[::100]])
    await caught_up(rig, "everywhere 7d", JOON)
    assert last_step(rig) == words(public[::100])


async def test_a_channel_that_the_caller_cannot_read_looks_like_one_that_does_not_exist(rig):
    await fill(rig, 3, STAFF)
    hidden, unknown = [await caught_up(rig, f"#{name} 7d", JOON) for name in ("staff", "stuff")]
    assert hidden.replace("staff", "stuff") == unknown and "no channel named" in unknown and not rig.model.replies


@pytest.mark.parametrize("text", ["#random 2d", "2d #Random", "in #random, the last 2 days", "random since 48h"])
async def test_channels_and_periods_are_read_as_people_type_them(rig, text):
    await fill(rig, 5)
    said = await fill(rig, 5, RANDOM)
    await caught_up(rig, text)
    assert last_step(rig) == words(said[-1:])


@pytest.mark.parametrize(
    "text", ["soon", "7", "0d", "since", "2099-01-01", "since Friday until 2001-01-01", "7d banana"]
)
async def test_a_period_that_cannot_be_read_gets_examples_and_costs_nothing(rig, text):
    await fill(rig, 5)
    answer = await caught_up(rig, text)
    assert "since Monday" in answer and "\n" not in answer and not (rig.model.replies or rig.model.background)


@pytest.mark.parametrize(("away", "days"), [(0.1, 1), (3, 3), (20, 7), (None, 7)])
async def test_the_default_is_since_the_caller_last_wrote_between_one_and_seven_days(rig, away, days):
    said = await fill(rig, 20, days=9.9)
    if away:
        await seed(rig.core, [Entry(GENERAL, Said("own", MINA, "Off for a bit", rig.now - away * DAY))])
    await caught_up(rig, "")
    assert last_step(rig) == words(one for one in said if one.time >= rig.now - days * DAY)


async def test_what_concerns_the_caller_comes_first_whatever_the_model_writes(rig):
    question = await rig.say("Who has the key?", addressed=False)
    reply = await rig.say("I do", by=JOON, addressed=False, quoted=question)
    mention = await rig.say("@Mina can you lock up?", by=ADA, addressed=False)
    other = await rig.say("@Minako can you?", by=ADA, addressed=False)
    above = (await caught_up(rig)).partition("It was settled")[0]
    assert [rig.platform.link(GENERAL, one.id) in above for one in (reply, mention, other)] == [True, True, False]
    assert text_of(rig.model.replies[-1]).count("(for Mina)") == 2


async def test_it_says_where_it_does_not_hold_the_messages_and_names_learn(rig):
    await rig.command("set listen addressed")
    for text in ("", "#random"):
        assert "/memory learn" in await caught_up(rig, text) and not rig.model.replies
    await rig.say("Hello")
    assert "/memory learn" in await caught_up(rig) and rig.model.replies
    await rig.command("learn confirm")
    await rig.read()
    assert "/memory learn" not in await caught_up(rig)


async def test_it_refuses_where_respond_is_off_and_counts_towards_the_member_rate(rig):
    await fill(rig, 5)
    await rig.command("set member-rate 1")
    assert ["limit of 1" in await caught_up(rig) for _ in range(2)] == [False, True]
    await rig.command("set respond off")
    assert "turned off" in await caught_up(rig, by=JOON) and not rig.model.replies


async def test_under_a_budget_the_size_is_told_first_and_only_the_newest_part_is_read(rig):
    said = await fill(rig, 1500)
    await rig.command("set daily-tokens 20000")
    question = await rig.command("catch-up everywhere since 2021", by=MINA)
    assert "1,500 messages" in question.text and "28,500 tokens" in question.text and not rig.model.background
    answer, first = (await rig.command(question.button.words, by=MINA)).text, sent(rig)
    assert "It was settled" in answer and "today's budget" in answer and set(first) == words(said[-len(first) :])
    await rig.ask(by=JOON)
    await rig.command("unset daily-tokens")
    await caught_up(rig)
    assert sorted(first + sent(rig)) == sorted(words(said))


async def test_a_large_one_is_confirmed_only_by_the_caller_who_pays_for_its_notes(rig, monkeypatch):
    monkeypatch.setattr(limits, "LARGE_CATCH_UP_TOKENS", 5000)
    await fill(rig, 400)
    asked = [("7d", MINA), ("7d confirm", MINA), ("7d", JOON)]
    assert ["It was settled" in await caught_up(rig, *one) for one in asked] == [False, True, True]


async def test_confirm_may_be_typed_into_a_slash_commands_text(rig, monkeypatch):
    monkeypatch.setattr(limits, "LARGE_CATCH_UP_TOKENS", 5000)
    await fill(rig, 400)
    answer = await rig.service.command(Call(GENERAL, MINA, False, "catch-up", options={"text": "7d confirm"}))
    assert "It was settled" in answer.text


@pytest.mark.parametrize(
    ("large", "callers", "at_once"),
    [(10_000, [MINA] * 3, 1), (10_000, [MINA, JOON, ADA], 3), (3, [MINA, JOON, ADA], 1)],
)
async def test_a_member_has_one_at_a_time_and_a_server_one_large_one(rig, monkeypatch, large, callers, at_once):
    monkeypatch.setattr(limits, "LARGE_CATCH_UP_MESSAGES", large)
    other, release = Place("discord:2:20"), asyncio.Event()
    await fill(rig, 5)
    await fill(rig, 5, other)

    async def reply(request):
        if "Tell Guest" not in text_of(request):
            await release.wait()
        return "It was settled [1]."

    rig.model.reply = reply
    held = [asyncio.create_task(rig.command("catch-up 7d", by=member)) for member in callers]
    for _ in range(3):
        assert "It was settled" in (await rig.command("catch-up 7d", other, Author("9", "Guest"))).text
    assert len(rig.model.replies) - 3 == at_once
    release.set()
    assert all("It was settled" in answer.text for answer in await asyncio.gather(*held))


async def test_stored_notes_that_span_two_pages_are_used_once(database_target, monkeypatch):
    async with PastRig(database_target, default_listen="all") as rig:
        said, rig.model.derive = await fill(rig, 900), cite_events
        await caught_up(rig)
        monkeypatch.setattr(plan, "_PAGE", 3000)
        assert "900 messages" in await caught_up(rig) and not rig.model.background
        assert WORD.findall(text_of(rig.model.replies[-1])) == [WORD.search(one.text)[0] for one in said[::100]]


async def test_the_tool_waits_for_the_members_own_catch_up(rig, monkeypatch):
    monkeypatch.setattr(limits, "LOOKUP_SECONDS", 0.05)
    begun, release = asyncio.Event(), asyncio.Event()
    await fill(rig, 5)

    async def reply(request):
        if not request.tools:
            begun.set()
            await release.wait()
        return calling("catch_up") if request.tools and not request.steps else "It was settled [1]."

    rig.model.reply = reply
    own = asyncio.create_task(rig.command("catch-up 7d", by=MINA))
    await begun.wait()
    assert "time ran out" in await rig.ask("What is new?", by=MINA)
    monkeypatch.undo()
    assert "This covers" in await rig.ask("What is new?", by=JOON)
    release.set()
    await own


async def test_messages_that_the_platform_has_not_confirmed_are_not_sent_and_count_as_unread(rig, monkeypatch):
    said = await fill(rig, 400)
    unsure = [(await rig.store.history.find(GENERAL.session, one.id)).id for one in said[:3]]

    async def doubtful(core, here, ids, seconds):
        return set(ids).intersection(unsure)

    monkeypatch.setattr("bot.forgetting.open_reader.doubtful", doubtful)
    assert "could not read 3 messages: I am still checking" in await caught_up(rig)
    assert set(sent(rig)) == words(said[3:])


@pytest.mark.parametrize("separator", [" ", "\n"])
@pytest.mark.parametrize("count", [6, 600])
async def test_a_delete_during_each_last_call_wastes_one_call_and_is_not_told(rig, count, separator):
    said = await fill(rig, count, every=count // 6)
    events = said[:: count // 6]

    async def reply(request):
        await rig.service.deleted(GENERAL, [events.pop().id])
        return separator.join(WORD.findall(text_of(request)))

    rig.model.reply = reply
    assert set(WORD.findall(await caught_up(rig))) == words(events) and len(rig.model.replies) == 2


async def test_a_channel_that_closes_during_the_second_last_call_is_left_out(rig):
    public, _ = await fill(rig, 5), await fill(rig, 5, STAFF)

    async def reply(request):
        if len(rig.model.replies) == 1:
            await rig.service.deleted(GENERAL, [public.pop().id])
        else:
            rig.platform.hidden[MINA.id] = {STAFF}
        return "\n".join(WORD.findall(text_of(request)))

    rig.model.reply = reply
    assert set(WORD.findall(await caught_up(rig, "everywhere 7d"))) == words(public)


@pytest.mark.parametrize("change", ["permissions", "set reach channel", "set respond off"])
async def test_no_more_of_a_channel_is_sent_once_it_is_out_of_reach(rig, monkeypatch, change):
    monkeypatch.setattr("bot.turn.recheck._PERMISSION_SECONDS", -1 if change == "permissions" else 60)
    monkeypatch.setattr("bot.memory.catch_up.reading._AT_ONCE", 1)
    await fill(rig, 900, STAFF)

    async def derive(request):
        if change == "permissions":
            rig.platform.hidden[MINA.id] = {STAFF}
        else:
            await rig.command(change)
        return cite_events(request)

    rig.model.derive = derive
    await caught_up(rig, "everywhere 7d")
    assert len(rig.model.background) == 1 and not rig.model.replies


async def test_one_chunk_that_the_model_refuses_is_named_as_left_out(rig):
    said = await fill(rig, 1500)

    def derive(request):
        if said[0].text in text_of(request):
            raise ModelError("the provider's filter blocked it")
        return cite_events(request)

    rig.model.derive = derive
    answer = await caught_up(rig)
    assert "It was settled" in answer and re.search(r"could not read \d+ messages: the provider's filter", answer)


async def test_a_chunk_that_is_too_long_for_the_server_is_halved(rig):
    said = await fill(rig, 400)

    def derive(request):
        if len(text_of(request)) > 5000:
            raise ContextOverflowError("too long")
        return cite_events(request)

    rig.model.derive = derive
    await caught_up(rig)
    assert last_step(rig) == words(said[::100])


async def test_notes_that_outgrow_a_small_window_are_folded_and_keep_their_links(rig):
    said, rig.model.window = await fill(rig, 900, every=3), 2000

    def derive(request):
        assert rig.core.count(text_of(request)) + request.max_tokens <= rig.model.window
        notes = cite_events(request).splitlines()
        return notes[0] if "They decided" in text_of(request) else "\n".join(notes)

    rig.model.derive = derive
    assert rig.platform.link(GENERAL, said[0].id) in await caught_up(rig)
    assert rig.core.count(text_of(rig.model.replies[-1])) < 1500


async def test_it_says_what_a_limit_left_out(rig, monkeypatch):
    monkeypatch.setattr(limits, "CATCH_UP_MESSAGES", 10)
    said = await fill(rig, 20, every=1)
    await rig.say("word " * 5000, by=ADA, addressed=False)
    answer = await caught_up(rig)
    assert "is left out" in answer and "1 long message" in answer and last_step(rig) == words(said[-9:])


async def test_progress_is_shown_until_the_answer(rig, monkeypatch):
    monkeypatch.setattr(catch_up, "_PROGRESS_SECONDS", 0.001)
    await fill(rig, 400)
    lines, seen = [], asyncio.Event()

    async def show(line):
        lines.append(line)
        if "of 400" in line:
            seen.set()

    async def derive(request):
        await seen.wait()
        return cite_events(request)

    rig.model.derive = derive
    await rig.service.command(Call(GENERAL, MINA, False, "catch-up 7d", progress=show))
    count = len(lines)
    await asyncio.sleep(0.02)
    assert "Catching up. I have read 0 of 400 messages." in lines and len(lines) == count


def long_thread(rig, count=300):
    said = [rig.said(f"We decided zq{n}x over a long lunch by the river", (ADA, JOON)[n % 2]) for n in range(count)]
    rig.platform.history[THREAD.session] = said
    return said


@pytest.mark.parametrize("listen", ["addressed", "all"])
async def test_a_thread_is_read_whole_less_what_may_not_be_remembered(rig, listen):
    await rig.command(f"set listen {listen}")
    said = long_thread(rig)
    await fill(rig, 5)
    await rig.command("opt-out", by=JOON)
    await rig.service.deleted(THREAD, [said[10].id])
    await rig.service.edited(THREAD, replace(said[12], text="Never mind", edited=rig.now))
    await caught_up(rig, "", place=THREAD)
    assert last_step(rig) == words(said[::2]) - words(said[10:13]) and rig.model.background
    assert words(said) & set(WORD.findall(await stored(rig))) == (last_step(rig) if listen == "all" else set())


async def test_callers_of_one_thread_share_its_fetching_and_its_notes_while_they_wait(rig):
    await rig.command("set listen addressed")
    said, fetches, latest = long_thread(rig), [], rig.platform.latest

    async def counting(place, limit):
        fetches.append(place)
        while len(fetches) == 1 and rig.core.heavy._sharing.total() < 3:  # A later caller must fetch anew.
            await asyncio.sleep(0.001)
        return await latest(place, limit)

    rig.platform.latest = counting
    answers = await asyncio.gather(*(rig.command("catch-up", THREAD, member) for member in (MINA, JOON, ADA)))
    assert all("300 messages" in answer.text for answer in answers)
    assert len(fetches) == 1 and sorted(sent(rig)) == sorted(words(said))
    await caught_up(rig, "", place=THREAD)
    assert len(fetches) == 2 and rig.model.background


async def test_a_delete_of_an_unstored_message_during_the_last_step_is_honoured(rig):
    await rig.command("set listen addressed")
    said = long_thread(rig, 4)

    async def reply(request):
        await rig.service.deleted(THREAD, [said[0].id])
        return " ".join(WORD.findall(text_of(request)))

    rig.model.reply = reply
    assert set(WORD.findall(await caught_up(rig, "", place=THREAD))) == words(said[1:])


async def test_it_says_when_a_thread_is_too_long_or_cannot_be_read(rig):
    said = long_thread(rig, 4)

    async def cut_short(place, limit):
        return HistoryPage(said, said[0].time)

    async def refused(place, limit):
        raise PlatformError("Discord is down")

    rig.platform.latest = cut_short
    assert "is left out" in await caught_up(rig, "", place=THREAD)
    rig.platform.latest = refused
    assert "Discord is down" in await caught_up(rig, "", place=THREAD)


async def test_old_notes_are_pruned(rig):
    await fill(rig, 400)
    await caught_up(rig)
    for days, kept in ((limits.CATCH_UP_NOTE_DAYS - 1, True), (2, False)):
        rig.now += days * DAY
        await rig.service.chores.expire()
        assert ("They decided" in await stored(rig)) is kept


async def test_a_member_is_caught_up_on_a_private_channel_on_each_platform(chat):
    secret = chat.platform.channel("secret", readers=[chat.ada, chat.mina])
    source = chat.platform.past(secret, chat.ada, f"{QUESTION} {(word := canary())}", 3600)
    await chat.start()
    await chat.learn(chat.general, word, scope="server")
    chat.model.scripts.append(Script("Ada asked [1]."))
    refusal = await chat.command(chat.general, "catch-up", by=chat.joon, text=f"<#{secret.id}>")
    assert "no channel named" in refusal.text and "secret" not in refusal.text
    chat.platform.command(chat.general, chat.mina, "catch-up", {"text": f"<#{secret.id}>"})
    (post,) = await chat.until(lambda: [p for p in chat.platform.posts if "Ada asked" in shown([p])], "the answer")
    assert post.only_for is chat.mina and chat.platform.link(source) in shown([post])


async def test_a_short_thread_is_read_as_it_is_although_notes_on_its_channel_exist(rig):
    await fill(rig, 600)
    said = rig.platform.history[THREAD.session] = await fill(rig, 12, THREAD, days=1)
    await caught_up(rig, by=JOON)
    await caught_up(rig, "", place=THREAD)
    assert last_step(rig) == words(said)


async def test_a_mention_that_the_notes_leave_out_still_reaches_the_answer(rig):
    await fill(rig, 600)
    await rig.say("@Mina can you lock up tonight?", by=ADA, addressed=False)
    await caught_up(rig)
    assert "can you lock up tonight?" in text_of(rig.model.replies[-1])


async def test_replies_in_the_callers_thread_concern_the_caller(chat):
    await chat.start(listen="all")
    question = chat.say(chat.general, "Who has the key?", mention=None)
    await chat.settle()
    reply = chat.say(chat.platform.thread(question), "I do, come and get it", by=chat.joon, mention=None)
    await chat.settle()
    chat.platform.command(chat.general, chat.mina, "catch-up", {})
    (post,) = await chat.until(lambda: [p for p in chat.platform.posts if "Noted." in shown([p])], "the answer")
    assert chat.platform.link(reply) in shown([post])


async def test_notes_that_are_cut_off_are_made_again_in_halves(rig):
    said = await fill(rig, 400, every=20)

    def derive(request):
        lines = cite_events(request).splitlines()
        return Completion("\n".join(lines[:4]), truncated=len(lines) > 4)

    rig.model.derive = derive
    await caught_up(rig)
    assert last_step(rig) == words(said[::20])


async def test_a_message_that_keeps_changing_is_left_out_and_the_rest_is_told(rig):
    said, scores = await fill(rig, 600), iter(range(1, 100))
    board = await rig.say("score 0", by=JOON, addressed=False)

    async def reply(request):
        await rig.edit(board, f"score {next(scores)}")
        await asyncio.sleep(0.01)
        return "It was settled [1]."

    rig.model.reply = reply
    answer = await caught_up(rig)
    assert "It was settled" in answer and "kept changing" in answer and words(said[:501:100]) == last_step(rig)


async def test_a_short_catch_up_does_not_wait_for_the_end_of_a_long_one(rig):
    said, gate = await fill(rig, 2000, days=60), asyncio.Event()

    async def derive(request):
        if words(said[:1]) <= set(WORD.findall(text_of(request))):
            await gate.wait()
        return cite_events(request)

    rig.model.derive = derive
    long = asyncio.create_task(rig.command("catch-up 60d", by=JOON))
    while not rig.model.background:
        await asyncio.sleep(0.01)
    assert "It was settled" in (await asyncio.wait_for(rig.command("catch-up 20d", by=MINA), 30)).text
    gate.set()
    await long


async def test_named_channels_may_be_joined_by_commas_and_narrow_all(rig):
    general, random, _ = [await fill(rig, 5, place) for place in (GENERAL, RANDOM, STAFF)]
    await caught_up(rig, "#general,#random all 7d")
    assert last_step(rig) == words(general + random)


async def test_everywhere_says_so_if_only_this_channel_can_be_read(rig):
    await rig.command("set reach channel")
    here, _ = await fill(rig, 5), await fill(rig, 5, RANDOM)
    assert "learn server" in await caught_up(rig, "everywhere 7d") and last_step(rig) == words(here)


async def feed(rig, count, place=RANDOM):
    """An app's posts are newer than anything that `fill` writes."""
    app, text = Author("77", "Tracker", is_bot=True), "Ticket {0} was decided fd{0} by the nightly triage of the queue"
    await seed(
        rig.core, [Entry(place, Said(f"f{n}", app, text.format(n), rig.now - 9 + n / 1000)) for n in range(count)]
    )


async def titled_thread(rig):
    """The thread began in its channel before the period."""
    root = Said(THREAD.root_id, ADA, "Moving the greenhouse\nIt leaks.", rig.now - 30 * DAY)
    await seed(rig.core, [Entry(GENERAL, root)])
    await fill(rig, 200, THREAD)
    rig.model.derive = lambda request: f"On the {'greenhouse' if 'greenhouse' in text_of(request) else 'move'} [1]"
    await caught_up(rig)
    return root


@pytest.mark.parametrize("edited", [False, True])
async def test_points_are_made_under_the_channels_name_and_the_threads_title_and_go_with_the_title(rig, edited):
    root = await titled_thread(rig)
    assert all(
        "#general" in text_of(call) and "Moving the greenhouse" in text_of(call) for call in rig.model.background
    )
    assert "200 messages" in await caught_up(rig, by=JOON) and not rig.model.background
    await caught_up(rig, "40d")
    assert "It leaks" in text_of(rig.model.replies[-1])  # To have been a title is not to have been read.
    if edited:
        await rig.service.edited(GENERAL, replace(root, text="Moving the shed", edited=rig.now))
    else:
        await rig.service.deleted(GENERAL, [root.id])
    assert "greenhouse" not in await stored(rig)


async def test_points_made_under_a_title_do_not_reach_a_caller_who_may_not_recall_it(rig):
    await titled_thread(rig)
    await rig.command("set reach session")
    await caught_up(rig, place=THREAD)
    assert "On the move" in (prompt := text_of(rig.model.replies[-1])) and "greenhouse" not in prompt


async def test_a_feed_gets_fewer_words_than_as_much_talk(rig):
    await fill(rig, 200)
    await feed(rig, 160)
    await caught_up(rig, "everywhere 7d")
    texts = [text_of(call) for call in rig.model.background]
    allowed = {"Tracker" in text: int(re.findall(r"at most (\d+) words", text)[0]) for text in texts}
    assert 3 * allowed[True] < allowed[False]


@pytest.mark.parametrize("shortage", ["window", "budget", "messages"])
async def test_a_newer_feed_gives_way_to_talk(rig, monkeypatch, shortage):
    said = await fill(rig, 200, every=20)
    await feed(rig, 800, GENERAL)
    if shortage == "window":
        rig.model.window = 2000
    elif shortage == "budget":
        await rig.command("set daily-tokens 30000")
    else:
        monkeypatch.setattr(limits, "CATCH_UP_MESSAGES", 300)
    answer = await caught_up(rig, "7d confirm")
    assert last_step(rig) == words(said[::20]) and "decided fd799" in text_of(rig.model.replies[-1])
    assert "apps' posts" in answer and "all before" not in answer and "could not read" not in answer
