"""Official answers are given, listed and removed, obey their audience, and go when their place or author does."""

import json

import pytest

from adapters.tokens.estimate import estimate
from bot.cli.context import finish_indexing
from bot.domain.audience import OPEN, Audience
from bot.domain.messages import Author, Said
from bot.domain.places import Place
from bot.forgetting.retention import expire_everywhere
from bot.import_export import answer_entries, seed
from bot.memory.reach import find_reach
from tests.fakes.forgetting import HashEmbedder
from tests.fakes.operator import command
from tests.fakes.rig import ADA, GENERAL, JOON, MINA, RANDOM, THREAD, Rig

SECRET = Place("discord:1:13", GENERAL.session, private=True)
GIVE = "/knowledge answer Which door? | The quokka door."


@pytest.fixture
async def rig():
    async with Rig(embedder=HashEmbedder()) as rig:
        yield rig


async def told(rig, words, place=GENERAL, by=ADA):
    return (await rig.command(words, place, by)).text


async def held(rig):
    sql = "SELECT text FROM messages WHERE hidden = 0 AND session LIKE '%::%' ORDER BY id"
    return await rig.store.database.read(lambda tx: tx.column(sql))


async def copy_question(rig):
    """Stores an answer to Mina's message, as a correction does."""
    asked = await rig.say("Which wombat?", THREAD)
    answer = Said("", ADA, "The quokka.", rig.now)
    await rig.store.official_answers.add(THREAD, asked, answer, estimate, asked_in=THREAD.session)
    return asked


async def test_the_same_question_replaces_its_answer_and_no_number_is_given_twice(rig):
    assert "answer 1. Anybody on this server" in await told(rig, GIVE)
    assert "Replaced official answer 1" in await told(rig, "/knowledge answer which  DOOR | The numbat door.")
    assert await held(rig) == ["which  DOOR", "The numbat door."]
    assert await told(rig, "/knowledge remove #1") == "Erased official answer 1."
    assert await held(rig) == [] and not (await rig.store.turns.session_state(GENERAL)).knowledge
    assert "answer 2." in await told(rig, GIVE)
    audit = await told(rig, "audit")
    assert "remove an official answer" in audit and "door" not in audit.lower()


async def test_bad_calls_name_their_cause_and_change_nothing(rig):
    await told(rig, GIVE)
    for words, cause in {
        "answer Which door?": "is missing",
        "answer | Blue": "question is missing",
        "answer Which door? | \u200b": "answer is empty",
        f"answer {'why ' * 200}| Blue": "up to 500",
        f"answer Which door? | {'x' * 4001}": "up to 4,000",
        "remove 7": "has the number 7",
        "remove door": "by its number",
        "list page 2": "has 1 page",
    }.items():
        assert cause in await told(rig, f"/knowledge {words}")
    for word in ("answer", "question"):  # These are the ids of its rows.
        assert "no such note or message" in await told(rig, f"forget {word}")
    assert "only staff" in await told(rig, "/knowledge remove 1", by=MINA)
    await told(rig, "opt-out")
    assert "opted out" in await told(rig, "/knowledge answer Which door? | Red")
    assert await held(rig) == ["Which door?", "The quokka door."]


async def test_a_long_list_has_pages_and_can_be_searched(rig):
    for number in range(1, 13):
        await told(rig, f"/knowledge answer Door {number}? | Key k{number}x")
    first, second = await told(rig, "/knowledge list", by=MINA), await told(rig, "/knowledge list page 2")
    assert "k12x" in first and "k2x" not in first and "k2x" in second and "k3x" not in second
    assert "**1 official answer**" in await told(rig, "/knowledge list K7X door")


@pytest.mark.parametrize(("home", "readers", "places"), [
    (GENERAL, OPEN, {GENERAL, THREAD, SECRET, RANDOM}),
    (GENERAL, Audience(roles=frozenset({"mods"})), {GENERAL, THREAD, SECRET}),
    (SECRET, OPEN, {SECRET}),
])  # fmt: skip
async def test_a_channels_answer_follows_its_readers_whatever_the_reach(rig, home, readers, places):
    rig.platform.audience = {GENERAL.session: readers, RANDOM.session: OPEN, SECRET.session: OPEN}
    await told(rig, "set reach session")
    await told(rig, f"{GIVE} channel", home)
    for place in (GENERAL, THREAD, SECRET, RANDOM):
        assert ("quokka" in await told(rig, "/knowledge list", place)) == (place in places)
        assert ("quokka" in await told(rig, "/knowledge list 1", place)) == (place in places)
    await rig.store.lost_access.begin(GENERAL.server, [GENERAL.session])
    assert "quokka" not in await told(rig, "/knowledge list", RANDOM) + await told(rig, "/knowledge list", home)


@pytest.mark.parametrize("known", [True, False, None])
async def test_a_servers_answers_need_a_channel_that_is_known_to_have_only_members(rig, known):
    async def only_members(place):
        return known

    rig.platform.only_members = only_members
    platforms = {} if known is None else {"slack": rig.platform}  # With no connection, only the operator reads.
    arguments = rig.store, platforms, Place("slack:T1:C1"), "channel"
    assert bool((await find_reach(*arguments, knowledge=["slack:T1::answers"])).knowledge) == (known is not False)


async def test_knowledge_gets_vectors_under_any_strategy_and_is_never_taken_for_a_channel(rig):
    await told(rig, "set strategy window")
    await told(rig, "set retention 1d")
    await told(rig, GIVE)
    rig.now += 3 * 86_400
    await expire_everywhere(rig.core)
    await rig.reconnect(sweep=False)
    counts = "SELECT (SELECT count(*) FROM vectors), (SELECT count(*) FROM sweeps)"
    assert tuple((await rig.store.database.read(lambda tx: tx.rows(counts)))[0]) == (2, 0)
    assert not await rig.store.sessions.channels(GENERAL.server)
    assert not await rig.store.sessions.active_since("discord", -1)


async def test_context_gives_official_answers_the_vectors_that_they_lack(rig):
    await told(rig, GIVE)
    await rig.store.database.write(lambda tx: tx.run("DELETE FROM vectors"))
    await finish_indexing(rig.core, GENERAL, (("strategy", "vector"),))
    assert await rig.store.database.read(lambda tx: tx.value("SELECT count(*) FROM vectors")) == 2


@pytest.mark.parametrize(("words", "place", "going", "left"), [
    ("wipe here", THREAD, "", ["server", "channel", "secret"]),
    ("wipe here", GENERAL, " and 1 official answer", ["server", "secret"]),
    ("wipe channel", THREAD, " and 2 official answers", ["server"]),
    ("wipe server", RANDOM, " and 3 official answers", []),
    ("forget-me", RANDOM, " and 3 official answers", []),
])  # fmt: skip
async def test_an_erasure_says_how_many_answers_it_takes(rig, words, place, going, left):
    await told(rig, "/knowledge answer Q? | server | server")
    await told(rig, "/knowledge answer Q? | channel | channel")
    await told(rig, "/knowledge answer Q? | secret | channel", SECRET)
    assert f"0 messages{going} " in await told(rig, words, place)
    assert f"0 messages{going} " in await told(rig, f"{words} confirm", place)
    assert await held(rig) == [text for answer in left for text in ("Q?", answer)]


@pytest.mark.parametrize("how", ["delete", "edit", "forget-me", "wipe", "retention"])
async def test_a_copied_question_goes_with_its_original_and_the_answer_stays(rig, how):
    asked = await copy_question(rig)
    await told(rig, "set retention 1d")
    await expire_everywhere(rig.core)
    rig.now += 3 * 86_400 * (how == "retention")
    assert await held(rig) == ["Which wombat?", "The quokka."]
    await {
        "delete": lambda: rig.service.deleted(THREAD, [asked.id]),
        "edit": lambda: rig.edit(asked, "Never mind", THREAD),
        "forget-me": lambda: rig.command("forget-me confirm", by=MINA),
        "wipe": lambda: rig.command("wipe here confirm", THREAD),
        "retention": lambda: expire_everywhere(rig.core),
    }[how]()
    assert await held(rig) == ["The quokka."]
    await told(rig, "forget-me confirm")
    assert await held(rig) == []


async def copy_follow_up(rig):
    """Corrects a follow-up to a question of everyday words, and returns that question."""
    for number in range(12):
        await rig.say(f"Which day is number {number}?", RANDOM, Author(str(90 + number), "Sol"))
    earlier = await rig.say("Which day?", THREAD, JOON)
    await rig.say("and at night?", THREAD)
    await told(rig, "/knowledge correct last Sunday.", THREAD)
    return earlier


async def test_a_follow_ups_copy_waits_after_a_gap_for_the_question_before_it(database_target):
    async with Rig(database_target) as rig:
        earlier = await rig.store.history.find(THREAD.session, (await copy_follow_up(rig)).id)
        await rig.reconnect(sweep=False)
        ids = await rig.store.database.read(lambda tx: tx.column("SELECT id FROM log WHERE session LIKE '%::%'"))
        assert earlier.id in (await rig.store.sweeps.in_doubt(ids))[1][min(ids)]


async def test_a_follow_ups_copy_goes_with_the_question_before_it_but_not_with_a_new_title(rig):
    earlier = await copy_follow_up(rig)
    await rig.service.edited(THREAD, earlier.with_title("[Solved] Hours"))
    assert "Hours" in (await rig.store.history.find(THREAD.session, earlier.id)).text
    assert await held(rig) == ["Which day? and at night?", "Sunday."]
    await rig.service.deleted(THREAD, [earlier.id])
    assert await held(rig) == ["Sunday."]


async def test_an_answer_takes_its_question_along_and_moves_with_its_channel(rig):
    await copy_question(rig)
    await rig.store.sessions.move_channel(GENERAL.session, RANDOM.session)
    assert "wombat" in await told(rig, "/knowledge list", RANDOM)
    assert "wombat" not in await told(rig, "/knowledge list")
    await told(rig, "forget-me confirm")
    assert await held(rig) == []


async def test_a_removal_outlasts_a_restore(tmp_path):
    path, backup = tmp_path / "memory.db", tmp_path / "backup.db"
    async with Rig(path) as rig:
        await told(rig, GIVE)
        await told(rig, "/knowledge answer Which key? | The numbat key.")
        await command(path, "backup", backup)
        await told(rig, "/knowledge remove 1")
        await told(rig, "/knowledge answer Which lock? | Any.")
    assert await command(path, "restore", backup) == 0
    async with Rig(path) as rig:
        assert await held(rig) == ["Which key?", "The numbat key."]
        assert "answer 4." in await told(rig, GIVE)


async def test_an_export_comes_back_with_its_answers_and_corrections(tmp_path, database_target, capsys):
    async def exported(path):
        capsys.readouterr()
        await command(path, "export")
        return capsys.readouterr().out

    first, second, file = tmp_path / "first.db", database_target, tmp_path / "history.jsonl"
    async with Rig(first) as rig:
        rig.now = 1_700_000_000.0
        rig.model.reply = lambda request: "The locker code is wombat."
        await told(rig, GIVE)
        await told(rig, "/knowledge remove 1")
        await told(rig, GIVE)
        await told(rig, f"{GIVE} channel", SECRET)
        claim = await rig.say("The locker code is wombat")
        await told(rig, f"/knowledge solved https://discord.com/channels/1/10/{claim.id}")
        await rig.say("What is the locker code?")
        await told(rig, f"/knowledge correct https://discord.com/channels/1/10/{[*rig.platform.posts][-1]} It is 7.")
    file.write_text(lines := await exported(first))
    *_, correction = map(json.loads, lines.splitlines())
    assert '"marked_by": ["1"]' in lines and correction["overrules"] and correction["question"]["author"] == "Mina"
    for _ in range(2):
        assert await command(second, "import", file) == 0
    assert await exported(second) == lines
    async with Rig(second) as rig:
        await told(rig, "/knowledge remove 2")
    await command(second, "import", file)
    assert '"number": 2' not in await exported(second)


async def test_an_import_keeps_no_copy_of_a_question_without_its_original(rig):
    await copy_question(rig)
    async with Rig() as other:
        await seed(other.core, [entry async for entry in answer_entries(rig.core)])
        assert await held(other) == ["The quokka."]


@pytest.mark.parametrize("original", ["deleted later", "retitled, then deleted", "left out"])
async def test_an_imported_follow_up_goes_with_the_question_before_it(database_target, tmp_path, capsys, original):
    async with Rig(first := tmp_path / "first.db") as rig:
        rig.now = 1_700_000_000.0
        earlier = await copy_follow_up(rig)
        if "retitled" in original:
            await rig.service.edited(THREAD, earlier.with_title("[Solved] Hours"))
    capsys.readouterr()
    await command(first, "export")
    lines = capsys.readouterr().out.splitlines()
    kept = [line for line in lines if original != "left out" or json.loads(line)["id"] != earlier.id]
    (file := tmp_path / "history.jsonl").write_text("\n".join(kept))
    assert await command(database_target, "import", file) == 0
    async with Rig(database_target) as rig:
        if original != "left out":
            assert await held(rig) == ["Which day? and at night?", "Sunday."]
            await rig.service.deleted(THREAD, [earlier.id])
        assert await held(rig) == ["Sunday."]
