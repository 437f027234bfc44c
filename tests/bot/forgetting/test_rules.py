"""What an erasure takes, what it leaves, and what cannot bring it back. The real core, on both databases."""

import asyncio
from dataclasses import replace

import pytest

from bot.concurrency.fairness import FairGate
from bot.domain.audience import OPEN
from bot.domain.messages import Entry, Incoming
from bot.domain.places import Place
from bot.import_export import seed
from storage.erasure import eraser
from tests.fakes.forgetting import DAY, HashEmbedder, canaries, derived, sentence
from tests.fakes.rig import ADA, GENERAL, JOON, MINA, RANDOM, Rig, text_of


@pytest.fixture
async def rig(database_target):
    async with Rig(database_target, HashEmbedder()) as rig:
        rig.model.derive = derived
        rig.platform.audience = {GENERAL.session: OPEN, RANDOM.session: OPEN}
        yield rig


async def rows(rig, sql):
    return [tuple(row) for row in await rig.store.database.read(lambda tx: tx.rows(sql))]


async def stored(rig):
    """Every text in the database: messages, names, summaries, facts and prompts."""
    return "\n".join(text for (text,) in await rows(rig, "SELECT body FROM texts") if text)


async def exchange(rig, text, reply, place=GENERAL, by=MINA):
    rig.model.reply = lambda request: reply
    said = await rig.say(text, place, by)
    rig.model.reply = lambda request: "Noted."
    return said


def thread_of(root):
    return Place(f"{GENERAL.server}:{root.id}", GENERAL.session)


# Replies


async def test_a_delete_takes_the_replies_that_repeat_it_and_no_others(rig):
    secret = await exchange(rig, "The locker code is zq1x", "Direct")
    await exchange(rig, "Remind me?", "It was zq1x", by=JOON)
    await exchange(rig, "Lunch?", "Noodles", by=JOON)
    await rig.service.deleted(GENERAL, [secret.id])
    left = await stored(rig)
    assert not any(gone in left for gone in ("zq1x", "Direct", "Mina"))
    assert all(kept in left for kept in ("Remind me?", "Lunch?", "Noodles"))


async def test_the_trail_leads_through_a_reply_that_was_erased_earlier(rig):
    await rig.command("strategy window")
    await rig.command("k 1")
    secret = await exchange(rig, "Mine is zq1x", "Fine")
    middle = await exchange(rig, "And?", "Yours is zq1x", by=JOON)
    await exchange(rig, "Again?", "Still zq1x", by=JOON)  # it saw only the exchange before
    await rig.service.deleted(GENERAL, [middle.id])
    await rig.work()
    assert "Still zq1x" in await stored(rig)
    await rig.service.deleted(GENERAL, [secret.id])
    assert "zq1x" not in await stored(rig)


@pytest.mark.parametrize("cause", ["delete", "forget-me"])
async def test_the_trail_leads_through_an_edit(rig, cause):
    secret = await exchange(rig, "Mine is zq1x, tomorow", "Fine")
    await exchange(rig, "And?", "Hers is zq1x", by=JOON)
    await rig.edit(secret, "Mine is zq1x, tomorrow")
    await rig.work()
    assert "Hers is zq1x" in await stored(rig)
    await (
        rig.service.deleted(GENERAL, [secret.id]) if cause == "delete" else rig.command("forget-me confirm", by=MINA)
    )
    assert "zq1x" not in await stored(rig)


@pytest.mark.parametrize("first", ["delete", "edit and delete", "forward"])
@pytest.mark.parametrize("then", ["forget-me confirm", "wipe channel confirm"])
async def test_an_earlier_delete_hides_no_paraphrase_from_forget_me_or_a_wipe(rig, first, then):
    await rig.command("set reach server")
    await exchange(rig, "Lunch?", "Noodles", RANDOM, JOON)
    text = "The locker code is zq1x"
    said = await (
        rig.say("Look", by=JOON, forwards=(rig.said(text, ADA),)) if first == "forward" else rig.say(text, by=ADA)
    )
    await exchange(rig, "What is the locker code?", "Put otherwise", RANDOM, JOON)
    if first == "edit and delete":
        await rig.edit(said, "Never mind")
    await rig.service.deleted(GENERAL, [said.id])
    await rig.work()
    assert "Put otherwise" in await stored(rig)
    await rig.command(then)
    assert "Put otherwise" not in (left := await stored(rig)) and "Noodles" in left


async def test_deleting_a_reply_spares_those_that_only_share_its_manners(rig):
    for number in range(5):
        await exchange(rig, f"Question {number}", f"Answer zq{number}x. Always happy helping people.")
    await rig.service.deleted(GENERAL, [list(rig.platform.posts)[3]])
    assert set(canaries(await stored(rig))) == {"zq0x", "zq1x", "zq2x", "zq4x"}


async def test_a_reply_that_is_deleted_the_moment_it_is_posted_is_not_kept(rig):
    post = rig.platform.post

    async def moderated(place, *rest):
        await rig.service.deleted(place, [post_id := await post(place, *rest)])
        return post_id

    rig.platform.post = moderated
    await exchange(rig, "Say something rude", "zq1x")
    assert "zq1x" not in await stored(rig)


# Edits


@pytest.mark.parametrize(
    ("strategy", "part"),
    [
        ("hybrid", "[Earlier"),
        ("vector", "[Earlier"),
        ("graph", "[Known"),
        ("entity", "[Known"),
        ("summary", "[Summary"),
    ],
)
async def test_an_edit_reaches_keywords_vectors_facts_and_the_summary(rig, strategy, part):
    await rig.command(f"strategy {strategy}")
    await rig.command("tokens 200")
    said = await rig.say(sentence(["zq1x"]))
    for number in range(10):
        await rig.say(f"It rained on day {number}, so we stayed in.", by=JOON)
    await rig.work()
    vectors = await rows(rig, "SELECT CAST(message AS TEXT) FROM vectors")
    await rig.edit(said, sentence(["zq2x"]))
    assert "zq1x" not in await stored(rig)
    await rig.work()
    prompt = await rig.ask("What do I like?")
    assert canaries(prompt[prompt.index(part) :]) == ["zq2x"]
    assert "zq2x" in (await rig.command("search zq2x")).text
    assert len(set(vectors) ^ set(await rows(rig, "SELECT CAST(message AS TEXT) FROM vectors"))) == (
        2 if vectors else 0
    )


@pytest.mark.parametrize("text", ["See https://example.invalid/zq1x", "A NUL \0 and zq1x"])
async def test_a_link_preview_is_no_edit(rig, text):
    said = await exchange(rig, text, "A fine page")
    before = await rows(rig, "SELECT id, hidden FROM log ORDER BY id")
    await rig.service.edited(GENERAL, said)
    assert await rows(rig, "SELECT id, hidden FROM log ORDER BY id") == before


async def test_of_edits_that_race_the_newest_stays(rig):
    said = await rig.say("zq0x")
    edits = [replace(said, text=f"zq{number}x", edited=rig.now + number) for number in (3, 2, 1)]
    await asyncio.gather(*(rig.service.edited(GENERAL, edit) for edit in edits))
    assert canaries(await stored(rig)) == ["zq3x"]


@pytest.mark.parametrize("command", ["opt-out", "set respond off"])
async def test_an_edit_that_may_not_be_stored_is_a_delete(rig, command):
    said = await rig.say("Mine is zq1x")
    await exchange(rig, "And?", "Hers is zq1x", by=JOON)
    await (rig.command(command, by=MINA) if command == "opt-out" else rig.command(command))
    await rig.edit(said, "Mine is zq1x or zq2x")
    assert canaries(await stored(rig)) == []


# Coming back


@pytest.mark.parametrize("purged", [False, True])
@pytest.mark.parametrize("cause", ["delete", "wipe server confirm", "forget-me confirm"])
async def test_no_redelivery_thread_quote_or_import_brings_it_back(rig, cause, purged):
    said = await rig.say("zq1x")
    by = {"by": MINA} if cause.startswith("forget") else {}
    await (rig.service.deleted(GENERAL, [said.id]) if cause == "delete" else rig.command(cause, **by))
    if purged:
        await rig.work()
    await rig.service.receive(Incoming(GENERAL, said, addressed=True))
    await rig.edit(said, "zq1x again")
    rig.platform.history[thread_of(said).session] = [said]
    prompts = await rig.ask(place=thread_of(said), by=JOON) + await rig.ask(by=JOON, quoted=said)
    assert await seed(rig.core, [Entry(GENERAL, said)]) == {"erased earlier": 1}
    assert "zq1x" not in prompts + await stored(rig)


async def test_an_opt_out_holds_for_quotes_threads_and_imports_and_outlives_a_wipe(rig):
    await rig.command("set listen all")
    await rig.command("opt-out", by=MINA)
    await rig.command("wipe server confirm")
    await rig.restart()
    assert "zq1x" in await rig.ask("zq1x")
    overheard = await rig.say("zq2x", addressed=False)
    await rig.say("Is that so?", by=JOON, quoted=rig.said("zq3x"))
    root = rig.said("zq4x")
    rig.platform.history[thread_of(root).session] = [root, rig.said("zq5x"), rig.said("zq6x", JOON)]
    await rig.say("What is this about?", thread_of(root), JOON)
    await seed(rig.core, [Entry(RANDOM, rig.said("zq7x"))])
    assert "Mina" not in await stored(rig)
    await rig.command("opt-in", by=MINA)
    await rig.service.receive(Incoming(GENERAL, overheard, addressed=False))
    assert canaries(await stored(rig)) == ["zq6x"]


async def test_wiping_a_channel_takes_its_messages_from_the_threads_that_they_began(rig):
    root = await rig.say("zq1x")
    rig.platform.history[thread_of(root).session] = [root]
    await rig.say("zq2x", thread_of(root), JOON)
    await rig.command("wipe here confirm")
    assert canaries(await stored(rig)) == ["zq2x"]


async def test_deleting_a_thread_leaves_its_root_in_the_channel(rig):
    root = await rig.say("zq1x")
    rig.platform.history[thread_of(root).session] = [root]
    await rig.say("zq2x", thread_of(root), JOON)
    await rig.service.place_deleted(thread_of(root))
    assert canaries(await rig.ask()) == ["zq1x"]


async def test_a_message_that_was_stored_under_both_ids_of_a_channel_leaves_no_fact(rig):
    await rig.command("strategy graph")
    said = await rig.say(sentence(["zq1x"]))
    await seed(rig.core, [Entry(RANDOM, said)])
    await rig.work()
    await rig.service.channel_moved(GENERAL.session, RANDOM.session)
    await rig.service.deleted(RANDOM, [said.id])
    await rig.work()
    assert "zq1x" not in await stored(rig)


# Retention


async def test_expired_text_leaves_a_reply_in_another_channel_at_once(rig):
    await rig.command("set retention 1d channel")
    await rig.command("set reach server")
    await rig.say("The locker code is zq1x")
    await exchange(rig, "What is the locker code?", "It is zq1x", RANDOM)
    await rig.command("set reach channel")
    assert "zq1x" in await rig.ask(place=RANDOM)
    rig.now += 2 * DAY
    assert "zq1x" not in await rig.ask(place=RANDOM)


async def test_expired_text_reaches_no_background_call(rig):
    await rig.command("strategy graph")
    await rig.command("set retention 1d")
    await rig.say(sentence(["zq1x"]))
    rig.now += 2 * DAY
    await rig.work()
    assert not rig.model.background


async def test_a_longer_retention_brings_nothing_back(rig):
    private = Place("discord:1:14", GENERAL.session, private=True)
    await rig.command("set retention 1d")
    await rig.say("zq1x", private)
    rig.now += 2 * DAY
    await rig.command("set retention forever server confirm")
    assert "zq1x" not in await rig.ask(place=private)


async def test_retention_leaves_no_trail_to_grow_for_ever(rig):
    await rig.command("set retention 1d")
    for _ in range(3):
        await rig.say("Hello")
    rig.now += 2 * DAY
    await rig.command("show")
    await rig.work()
    assert await rows(rig, "SELECT reply FROM sources") == []


# Work in flight


async def test_a_turn_that_waited_does_not_send_what_was_erased_meanwhile(rig):
    await rig.command("remember zq1x")
    rig.service.scheduler.shared.gate = FairGate(1)
    async with rig.service.scheduler.shared.gate.enter("another server"):
        await rig.send("Hello")
        while not rig.service.scheduler.shared.gate._queues:
            await asyncio.sleep(0.01)
        await rig.command("forget 1")
    await rig.service.idle()
    assert [canaries(text_of(request)) for request in rig.model.replies] == [[]]


async def test_a_reply_stops_growing_once_its_summary_is_stale(rig):
    await rig.command("strategy summary")
    await rig.command("tokens 100")
    first = await rig.say(sentence(["zq1x"]))
    for _ in range(6):
        await rig.say("It rained, so we stayed in.", by=JOON)
    await rig.work()
    asked = asyncio.Event()

    async def endless(request):
        if "zq1x" in text_of(request):
            asked.set()
            await asyncio.Event().wait()
        return "Afresh"

    rig.model.reply = endless
    await rig.send("And now?")
    await asked.wait()
    await rig.service.deleted(GENERAL, [first.id])
    await asyncio.wait_for(rig.service.idle(), 30)
    assert rig.posted[-1] == "Afresh"


async def test_a_second_try_for_facts_leaves_out_what_was_erased_during_the_first(rig):
    await rig.command("strategy graph")
    said = await rig.say(sentence(["zq1x"]))

    async def useless(request):
        await rig.service.deleted(GENERAL, [said.id])
        return "I cannot."

    rig.model.derive = useless
    await rig.work()
    assert len(rig.model.background) == 1


async def test_an_erasure_in_slices_that_is_cut_off_can_be_finished(rig, monkeypatch):
    for number in range(4):
        await rig.say(f"zq{number}x")
        await exchange(rig, "What did she say?", f"She said zq{number}x", by=JOON)
    hide, calls = eraser.hide, []

    async def failing(*arguments):
        calls.append(arguments)
        assert len(calls) != 3, "the process dies"
        return await hide(*arguments)

    monkeypatch.setattr(eraser, "_SLICE", 2)
    monkeypatch.setattr(eraser, "hide", failing)
    await rig.command("forget-me confirm", by=MINA)
    assert 0 < len(canaries(await stored(rig))) < 4
    await rig.work()
    await rig.command("forget-me confirm", by=MINA)
    assert canaries(await stored(rig)) == []


@pytest.mark.parametrize(
    ("strategy", "words"),
    [("hybrid", "forget-me confirm"), ("hybrid", "wipe server confirm"), ("graph", "wipe server confirm")],
)
async def test_an_erasure_sends_imported_history_to_no_model(rig, monkeypatch, strategy, words):
    await rig.command(f"strategy {strategy}")
    await rig.command("tokens 100")
    await rig.work()
    await seed(rig.core, [Entry(GENERAL, rig.said(sentence([f"zq{n}x"]), (ADA, JOON)[n % 2])) for n in range(40)])
    write, working = rig.store.database.write, []

    async def with_a_worker_between_slices(work, **options):
        result = await write(work, **options)
        if getattr(work, "keywords", {}).get("last") is False:
            working.append(asyncio.create_task(rig.work()))
            await asyncio.wait(working[-1:], timeout=0.1)
        return result

    monkeypatch.setattr(eraser, "_SLICE", 15)
    monkeypatch.setattr(rig.store.database, "write", with_a_worker_between_slices)
    await rig.command(words)
    await asyncio.gather(*working, rig.work())
    assert working and not rig.model.background


async def test_the_audit_log_names_actions_and_holds_no_text(rig):
    await rig.say("zq1x")
    for words in ("remember zq2x", "forget zq1x", "forget zq2x", "set persona zq3x", "wipe server confirm"):
        await rig.command(words)
    await rig.command("forget-me confirm", by=MINA)
    audit_entries, shown = await rows(rig, "SELECT * FROM audit"), (await rig.command("audit")).text
    assert len(audit_entries) == 6
    assert all(
        audit_entry in shown
        for audit_entry in ("forget a message", "forget a note", "set persona", "wipe server", "forget-me")
    )
    assert not canaries(f"{audit_entries} {shown}")
    assert "Mina" not in f"{audit_entries} {shown}"
