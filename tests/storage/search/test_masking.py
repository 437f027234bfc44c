"""A pasted key is neither stored nor passed on, and one that an earlier release stored leaves the files."""

from dataclasses import replace
from unittest.mock import Mock

import pytest

from bot.domain.audience import Reach
from bot.domain.messages import Attachment
from bot.domain.records import AuditEntry, ChunkPoints
from bot.domain.text import secrets
from bot.domain.text.terms import terms
from bot.domain.turns import Source
from storage.engine.migrate import migrations
from storage.search import keywords
from tests.bot.domain.text.test_secrets import TOKEN, made_up
from tests.fakes.rig import GENERAL, JOON, Rig, text_of
from tests.fakes.stock import NOW, SERVER, exchange, fact_of, hear

UNKNOWN = made_up(32)  # It is known for a key only by the words before it.


async def stored(rig):
    return "\n".join(await rig.store.database.read(lambda tx: tx.column("SELECT body FROM texts")))


async def test_a_key_is_masked_by_whichever_way_it_comes():
    async def read():
        return f"GITHUB={TOKEN}".encode()

    async with Rig(default_listen="all") as rig:
        await rig.say(f"typed {TOKEN}", quoted=rig.said(f"quoted {TOKEN}", JOON))
        await rig.say("see", forwards=(rig.said(f"forwarded {TOKEN}", JOON),))
        await rig.say("see", attachments=(Attachment("env.txt", "text/plain", 50, read),))
        await rig.edit(await rig.say("soon edited"), f"edited {TOKEN}")
        await rig.command(f"remember noted {TOKEN}")
        await rig.ask()
        held, sent = await stored(rig), "\n".join(map(text_of, rig.model.replies))
    assert TOKEN not in held + sent
    for way in ("typed ", "quoted ", "forwarded ", "GITHUB=", "edited ", "noted "):
        assert way + secrets.MASK in held and way + secrets.MASK in sent


async def test_a_masked_message_that_is_seen_again_is_not_taken_for_an_edit():
    async with Rig(default_listen="all") as rig:
        said = await rig.say(f"it is {TOKEN}", addressed=False)
        before = await rig.store.history.find(GENERAL.session, said.id)
        await rig.edit(said, f"it is {TOKEN}")
        assert await rig.store.history.find(GENERAL.session, said.id) == before


@pytest.fixture
async def old(database_target, monkeypatch):
    """A bot just after the migration, with keys in all that an earlier release stored."""
    async with Rig(database_target, default_listen="all") as rig:
        store = rig.store
        with monkeypatch.context() as earlier:
            earlier.setattr(secrets, "spans", lambda text: [])
            first = await hear(store, 1, f"Deploy with {TOKEN} and API_KEY={UNKNOWN}")
            sources = [Source("recent", GENERAL.session, first.id, first.id, None)]
            await exchange(store, 2, f"Is it {TOKEN}?", f"Yes, and {UNKNOWN} too.", sources=sources)
            await store.facts.add(SERVER, [first.id], [(replace(fact_of(first), object=TOKEN), {"deploy"})])
            await store.search.add_vectors(SERVER, GENERAL.pool, "model", {first.id: b"\1\1", first.id + 1: b"\1\1"})
            await store.settings.change(SERVER, "", "persona", f"Use {TOKEN}", AuditEntry(NOW, "1", "set", ""))
            await store.summaries.add_nodes(GENERAL, "chunk", [[first]])
            piece, _, _ = await store.summaries.lacking(GENERAL.session)
            await store.summaries.fill(GENERAL, 0, piece, f"Mina gave {TOKEN}.", [first.id])
            await store.chunk_points.keep(SERVER, ChunkPoints([first.id], [(f"Mina gave {TOKEN}.", [first.id])]), NOW)

        async def migrate(tx):
            for statement in migrations(tx.dialect)[14]:
                await tx.run(statement)

        await store.database.write(migrate)
        rig.first = first
        yield rig


async def test_an_old_key_is_read_masked_before_the_pass_reaches_it(old):
    store = old.store
    for read in (
        await store.history.find(GENERAL.session, "1"),
        await store.history.newest(old.first._replace(id=0, position=2 * NOW), 1000, None),
        await store.search.in_reach([old.first.id], Reach(SERVER, (GENERAL.pool,))),
        await store.summaries.head(GENERAL.session),
        await store.summaries.summary(GENERAL.session, ()),
        await store.facts.find(Reach(SERVER, (GENERAL.pool,)), {"deploy": 5}),
        await store.chunk_points.holding([old.first.id]),
        await store.search.unembedded(GENERAL.pool, "another model", 5),
        (await old.command("search deploy")).text.replace("\\", ""),
    ):
        assert secrets.MASK in str(read) and TOKEN not in str(read)


async def test_a_start_loads_the_scanner_only_while_old_rows_are_left(old, monkeypatch):
    monkeypatch.setattr(secrets, "_scanner", scanner := Mock(wraps=secrets._scanner))
    await old.store.reindexing.prepare()
    assert scanner.called
    await old.store.reindexing.run()
    scanner.reset_mock()
    await old.store.reindexing.prepare()
    assert not scanner.called


async def test_the_pass_takes_an_old_key_out_of_all_that_holds_it(old, tmp_path):
    await old.store.reindexing.run()
    held = await stored(old)
    assert "Deploy with [secret] and API_KEY=[secret]" in held and "Yes, and [secret] too." in held
    files = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    for key in (TOKEN, UNKNOWN):
        term = terms(key)[-1]
        assert key not in held and key.encode() not in files and keywords._key(SERVER, term).encode() not in files
        assert not await old.store.database.read(lambda tx, term=term: keywords.holders(tx, SERVER, term, 9))
    assert "Deploy" in (await old.command("search deploy")).text
    assert await old.store.settings.values(SERVER, "persona") == {"": "Use [secret]"}


async def test_a_masked_message_is_embedded_again_once(old):
    search = old.store.search
    await old.store.reindexing.run()
    lacking, _ = await search.unembedded(GENERAL.pool, "model", 5)
    assert lacking[old.first.id] == "Deploy with [secret] and API_KEY=[secret]"
    await search.add_vectors(SERVER, GENERAL.pool, "model", dict.fromkeys(lacking, b"\2\2"))
    assert not (await search.unembedded(GENERAL.pool, "model", 5))[0]
