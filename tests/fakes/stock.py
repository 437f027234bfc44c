"""Puts rows into every table, through storage's own methods."""

from adapters.tokens.estimate import estimate
from bot.domain.documents import AUTHOR, Allowance, Page, Visit
from bot.domain.drafts import Draft, DraftTexts
from bot.domain.facts.fact import Fact
from bot.domain.messages import Entry, Incoming, Reaction, Said
from bot.domain.places import Place
from bot.domain.records import AuditEntry, CallUsage, ChunkPoints, Selection
from bot.domain.turns import Source
from bot.turn.generate import BOT
from storage.store import open_store
from storage.tables.reactions import Mark

from .rig import ADA, GENERAL, JOON, MINA, THREAD

SERVER, NOW = GENERAL.server, 1_800_000_000.0
VECTOR = bytes([0, 1, 127, 129, 255])  # signed: 0, 1, 127, -127, -1


async def admit(store, number, text, place=GENERAL, by=MINA, *, addressed=True, rate=None, jobs_due=(), quoted=None):
    incoming = Incoming(place, Said(str(number), by, text, NOW + number), addressed, quoted=quoted)
    return (await store.turns.admit(incoming, estimate, NOW + number, jobs_due, rate, "me"))[0]


async def hear(store, number, text, place=GENERAL, by=MINA):
    await admit(store, number, text, place, by, addressed=False)
    return await store.history.find(place.session, str(number))


def usage(member=MINA.id):
    return CallUsage(SERVER, "2027-01-15", member, "reply", "model", 30, 7)


async def exchange(store, number, text, answer="Noted.", place=GENERAL, by=MINA, sources=()):
    """The request and its reply, which is posted in two parts."""
    await admit(store, number, text, place, by)
    turn = await store.turns.next(place.session, str(number))
    reply = Said("", BOT, answer, NOW + number)
    await store.turns.keep_reply(turn, reply, estimate, [turn.request.id], sources, f'["{text}"]', usage(), ())
    await store.turns.close(place, str(number), [f"{number}a", f"{number}b"])
    return turn.request, await store.history.find(place.session, f"{number}a")


def fact_of(message):
    return Fact("Mina", "lives in", "Busan", message.time, message.session, message.id, (message.id,))


async def _stock_documents(store):
    entry, allowed, link = AuditEntry(NOW, ADA.id, "add a source", SERVER), Allowance(*[1] * 5), "https://docs.invalid/"
    source = await store.documents.add(Place(SERVER), "site", link, "", 1, entry, NOW, GENERAL)
    readings, name = store.document_readings, source.page_name(link)
    await readings.enter(source, [link], allowed)
    await readings.describe(source, name, Page("Towels", link, {"a": "top"}), "hash")
    await readings.add_pieces(source, name, [(Said("a", AUTHOR, "Towels are free.", NOW), NOW)], estimate, NOW)
    await readings.record(source, [Visit(name, "new", links=[link])], allowed)


async def stock(store, text):
    first = await hear(store, 1, "The locker code is 4711.")
    await hear(store, 2, text, by=JOON)
    await hear(store, 3, "")
    await exchange(store, 4, "Which locker?", sources=[Source("recent", GENERAL.session, first.id, first.id, None)])
    await admit(store, 5, "Still open.", THREAD, rate=5, jobs_due=(("summary", NOW),))
    await hear(store, 6, "Soon erased.")
    await store.eraser.erase(Selection(SERVER, (GENERAL.session,), external_ids=("6",)), thorough=True, jobs_due=())
    forwarding = Said("8", JOON, "Look", NOW, forwards=(Said("9", MINA, "Soon deleted.", NOW),))
    await store.log.seed(
        [Entry(Place("discord:1:13"), said) for said in (forwarding, *forwarding.forwards)], estimate, NOW
    )
    await store.eraser.erase(Selection(SERVER, external_ids=("9",)), thorough=False, jobs_due=())
    question, answer = Said("1", MINA, "Which door?", NOW), Said("", ADA, "The blue one.", NOW)
    added = await store.official_answers.add(GENERAL, question, answer, estimate, for_server=True)
    overruled = "INSERT INTO overruled VALUES ($1, $2, '1', $3, '[0]')"
    await store.database.write(lambda tx: tx.run(overruled, added.answer.id, first.id, NOW))
    await store.reactions.add_past(SERVER, [(Mark([first.id], Reaction("solution", ADA.id)), NOW)], NOW)
    await store.outbox.add(SERVER, "help", "4a", NOW, GENERAL.session)
    draft = Draft("d", SERVER, GENERAL.session, "1", NOW, texts=DraftTexts("The blue door."))
    await store.draft_turns.keep(await store.turns.session_state(GENERAL), draft, [first.id], usage())
    await _stock_documents(store)
    await store.sweeps.begin("discord", None, NOW)
    await store.eraser.purge()
    await store.search.add_vectors(SERVER, GENERAL.pool, "model", {first.id: VECTOR})
    await store.facts.add(SERVER, [first.id], [(fact_of(first), {"busan"})])
    await store.facts.mark(GENERAL, 1, first.id + 1)
    await store.summaries.add_nodes(GENERAL, "chunk", [[first]])
    piece, _, _ = await store.summaries.lacking(GENERAL.session)
    await store.summaries.fill(GENERAL, 1, piece, "A locker came up.", [first.id])
    await store.chunk_points.keep(SERVER, ChunkPoints([first.id], [("A locker came up.", [first.id])]), NOW)
    await store.settings.change(SERVER, "", "persona", "Be\0 brief.", AuditEntry(NOW, ADA.id, "set", "persona"))
    await store.edits_and_wipes.record_edit(GENERAL, Said("7", MINA, "", NOW, NOW + 1))
    await store.edits_and_wipes.record_wipe(Selection(SERVER, channel="discord:1:99"), NOW)
    await store.sessions.mute(lost := Place("discord:3:30"), False)
    await store.lost_access.begin(lost.server, await store.sessions.channels(lost.server))
    for now in (1.0, 2.0):
        await store.backfills.begin_gaps({GENERAL.server: 0}, now)
    await store.database.write(lambda tx: tx.run("INSERT INTO reindexing VALUES (1)"))
    await store.backfills.record_choice(SERVER, "mute", THREAD.session, NOW)
    await store.database.write(lambda tx: tx.run("INSERT INTO own_servers VALUES ($1, 0)", SERVER))
    await store.database.write(lambda tx: tx.run("INSERT INTO held_tokens VALUES ('h', $1, '', 'm', 1, 1, 0)", SERVER))
    await store.ignored.add(SERVER, JOON.id, AuditEntry(NOW, ADA.id, "ignore", JOON.id), ())
    await store.database.write(lambda tx: tx.run("INSERT INTO ignored_replies VALUES ($1, 99, 0, $2)", SERVER, JOON.id))
    await store.servers.mark_removed(["discord:2"], NOW)


async def tables(url):
    async with open_store(url) as store:
        sql = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
        return {row[0] for row in await store.database.read(lambda tx: tx.rows(sql))}
