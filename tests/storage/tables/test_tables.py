"""Each topic's queries give the same answers on every database."""

from dataclasses import replace

import pytest

from adapters.tokens.estimate import estimate
from bot.domain.audience import Reach
from bot.domain.errors import InputError
from bot.domain.messages import Author, Entry, Said
from bot.domain.places import Place
from bot.domain.records import AuditEntry, Cursor, Selection
from bot.domain.turns import Source
from storage.search import keywords
from storage.tables.log import ERASED, KNOWN, STORED, WITHHELD
from tests.fakes.rig import ADA, GENERAL, JOON, MINA, RANDOM, THREAD
from tests.fakes.stock import NOW, SERVER, VECTOR, admit, exchange, fact_of, hear, usage

HERE, REACH = GENERAL.session, Reach(SERVER, (GENERAL.pool,))
ENTRY = AuditEntry(NOW, ADA.id, "set", "k")


async def texts(store, place=GENERAL):
    return [entry.said.text for entry in (await store.history.page(place.session, (float("-inf"), 0), 99))[0]]


async def erase(store, *, thorough=False, rewrite=None, **selection):
    options = {"thorough": thorough, "jobs_due": (("summary", NOW),), "audit_entry": ENTRY, "rewrite": rewrite}
    return await store.eraser.erase(Selection(SERVER, **selection), **options)


async def test_a_turn_is_open_from_its_request_until_its_reply_is_posted(store):
    assert [await admit(store, number, "Hello", THREAD) for number in (2, 1, 1)] == ["stored", "stored", "repeat"]
    assert await store.turns.open_sessions(NOW + 9) == [THREAD.session]
    assert (await store.turns.intake_state(Place(THREAD.session), MINA.id)).partner
    await store.turns.take_over(THREAD.session, "1", "other")
    turn = await store.turns.next(THREAD.session)
    assert (turn.request_id, turn.owner, turn.state) == ("1", "other", await store.turns.session_state(THREAD))
    assert await store.turns.unchanged(turn.state, [turn.request.id], True)
    stale, reply = replace(turn, owner="me"), Said("", ADA, "Hi", NOW)
    assert await store.turns.keep_reply(stale, reply, estimate, [], [], "[]", usage(), ()) is None
    assert (await store.turns.close(THREAD, "1", ["notice"])).request_id == "2"
    assert not await store.log.first_sight(THREAD, "notice") and await store.log.first_sight(THREAD, "3")


async def test_history_gives_back_what_was_said(store):
    awkward = "수영 🏊 it's $1 % \\ \0"
    request, reply = await exchange(store, 1, awkward)
    question = await hear(store, 2, "And?")
    assert request.text == awkward.replace("\0", "\ufffd")
    assert await store.history.newest(question, 2000, None) == [request, reply]
    assert await store.history.newest(question, 2000, 1) == [reply] == [await store.history.find(HERE, "1b")]
    assert await store.history.newest(question, 0, None) == [reply]
    assert await store.history.visible([reply.id, request.id, 2**62]) == [request, reply]
    assert await store.history.places([HERE, "nowhere"]) == {HERE: GENERAL}
    assert await store.history.matching(SERVER, [], "1b", "") == [reply]
    assert await store.history.matching(SERVER, [GENERAL.pool], "\0", "And?") == [question]
    assert await store.history.versions(GENERAL, "1") == [(request, 0)]
    assert await store.history.held([HERE]) == (3, request.tokens + reply.tokens + question.tokens)
    assert [entry.said.id for entry in await store.history.by_author(SERVER, MINA.id)] == ["1", "2"]


async def test_an_import_adds_only_what_is_new_and_wanted(store):
    await store.members.choose(SERVER, JOON.id, True, NOW)
    await store.eraser.tombstone(GENERAL, ["12"])
    said = [Said("1", MINA, "a", 1), Said("1", MINA, "a", 1), Said("2", JOON, "b", 2)]
    entries = [*(Entry(GENERAL, one) for one in said), Entry(THREAD, Said("12", MINA, "root", 3))]
    assert await store.log.seed(entries, estimate, NOW) == {STORED: 1, KNOWN: 1, WITHHELD: 1, ERASED: 1}
    await store.log.fetched(THREAD, [Said("5", MINA, "early", 4)], estimate, (), joined=True)
    assert (await store.turns.session_state(THREAD)).joined and await admit(store, 5, "early", THREAD) == "stored"
    assert (await texts(store), await texts(store, THREAD)) == (["a"], ["early"])


async def test_members_are_throttled_told_apart_and_let_go(store):
    outcomes = [await admit(store, number, "Hi", THREAD, rate=1) for number in (1, 2, 3)]
    assert outcomes == ["stored", "too-fast", "muffled"]
    assert (await hear(store, 4, "Hi", by=Author("9", "Mina"))).speaker == "Mina#2"
    assert await store.turns.speaker(SERVER, Author("8", "mina")) == "mina#3"
    assert await store.members.names(SERVER, [MINA.id, "7"]) == {MINA.id: "Mina"}
    await store.members.leave(SERVER, MINA.id, NOW)
    assert not (await store.turns.intake_state(THREAD, MINA.id)).partner
    await store.members.choose(SERVER, MINA.id, True, NOW)
    assert await store.members.opted_out(SERVER, MINA.id) and await admit(store, 5, "Hi") == "unstored"


async def test_a_note_that_does_not_fit_is_not_kept(store):
    note = await store.notes.add(THREAD, Said("1", MINA, "Be kind.", NOW), estimate, 100)
    with pytest.raises(InputError):
        await store.notes.add(GENERAL, Said("2", MINA, "word " * 200, NOW), estimate, 100)
    assert (await store.turns.session_state(GENERAL)).notes == [note]


async def test_settings_usage_and_audit_are_kept_by_server(store):
    for channel, name, value in [("", "k", "1"), (HERE, "k", "2"), (HERE, "listen", "all"), ("", "k", None)]:
        await store.settings.change(SERVER, channel, name, value, ENTRY)
    assert sorted((await store.settings.at(THREAD)).here) == [("k", "2"), ("listen", "all")]
    assert await store.settings.values(SERVER, "k") == {HERE: "2"}
    assert await store.settings.servers_with("k") == [SERVER]
    assert await store.ledger.audit_entries(SERVER, 2) == [ENTRY, ENTRY]
    for member in (MINA.id, MINA.id, ""):
        await store.ledger.charge(usage(member))
    assert sum(row.prompt_tokens for row in await store.ledger.spent(SERVER, usage().day, "", 0)) == 90
    assert [row[4:7] for row in await store.ledger.spending(SERVER, member=MINA.id)] == [(2, 60, 14)]
    assert (await store.turns.intake_state(GENERAL, MINA.id)).needs_listen_notice
    assert [await store.sessions.mark_listen_notice(GENERAL) for _ in range(2)] == [True, False]
    await store.sessions.require_listen_notice(SERVER, "")
    assert await store.sessions.mark_listen_notice(GENERAL)


async def test_sessions_keep_their_place_and_removed_servers_go(store):
    await admit(store, 1, "Hi", Place(THREAD.session))
    await admit(store, 100, "Hi", private := replace(THREAD, private=True))
    await store.sessions.mute(THREAD, True)
    assert not (await store.turns.intake_state(THREAD, MINA.id)).partner
    assert await store.sessions.within(SERVER, HERE) == [await store.sessions.locate(THREAD)] == [private]
    assert await store.sessions.active_since("discord", NOW + 50) == [private]
    assert await store.sessions.channels(SERVER) == [HERE]
    assert await store.servers.all() == await store.servers.once_live([SERVER, "discord:2"]) == [SERVER]
    await store.servers.mark_removed([SERVER, "discord:2"], NOW)
    await store.servers.mark_present(["discord:2"])
    assert (await store.sessions.all(), await store.servers.removed_by(NOW)) == ([], [SERVER])
    await store.servers.drop(SERVER)
    assert await store.servers.all() == await store.turns.open_sessions(float("inf")) == []


async def test_a_channel_moves_with_its_threads_and_merges_with_what_came_first(store):
    old, new = Place("slack:T:C1"), Place("slack:T:C2")
    await exchange(store, 1, "In the thread", place=Place("slack:T:C1:1.1", old.session))
    await hear(store, 2, "Old", old)
    await hear(store, 3, "Twice", old)
    await hear(store, 3, "Twice", new)
    await store.settings.change(old.server, old.session, "k", "2", ENTRY)
    await store.sessions.move_channel(old.session, new.session)
    thread = Place("slack:T:C2:1.1", new.session)
    assert await store.sessions.all() == [new, thread]
    assert (await texts(store, new), await texts(store, thread)) == (["Old", "Twice"], ["In the thread", "Noted."])
    assert (await store.reply_sources.last([thread.session])).prompt and await store.history.find(thread.session, "1b")
    assert (await store.settings.at(thread)).here == (("k", "2"),)


async def test_a_job_has_one_holder_until_its_lease_ends_and_a_late_wake_is_not_lost(store):
    jobs = store.jobs
    await jobs.wake([HERE], (("summary", NOW),))
    assert await jobs.claim(["summary"], NOW, NOW, 10, "", [SERVER]) is None
    claim = await jobs.claim(["summary"], float("inf"), NOW, 10, SERVER, [])
    await jobs.renew(claim, NOW + 20)
    assert await jobs.claim(["summary"], NOW, NOW + 19, 10, "", []) is None
    assert await jobs.claim(["summary"], NOW, NOW + 20, 10, "", []) == claim
    await jobs.wake([HERE], (("summary", NOW),))
    await jobs.release(claim, NOW, done=True)
    assert await jobs.pending(SERVER, ["summary"]) == 1
    await jobs.release(claim, NOW + 99, error="no model")
    assert await jobs.failing(SERVER, [HERE]) == [("summary", 1, "no model")]
    await jobs.hurry(SERVER, NOW)
    await jobs.claim(["summary"], NOW, NOW, 10, "", [])
    await jobs.break_leases()
    await jobs.release(await jobs.claim(["summary"], NOW, NOW, 10, "", []), NOW, done=True)
    assert await jobs.claim(["summary"], float("inf"), NOW, 10, "", []) is None


async def test_keywords_find_the_newest_holders_of_their_own_server(store, monkeypatch):
    monkeypatch.setattr(keywords, "POSTINGS", 2)
    ids = [(await hear(store, n, text)).id for n, text in enumerate(["tea cup rum", "tea cup", "tea cup", "tea cup"])]
    await hear(store, 9, "tea", Place("discord:2:20"))

    async def postings(*wanted, pools=()):
        return {term: set(found) for term, found in (await store.search.postings(SERVER, wanted, pools)).items()}

    assert await postings("tea", "') & !") == {"tea": set(ids[2:]), "') & !": set()}
    assert await postings("tea", "rum") == {"tea": {ids[0], *ids[2:]}, "rum": {ids[0]}}
    assert await postings("tea", "cup", pools=[GENERAL.pool]) == {"tea": set(ids), "cup": set(ids)}
    assert await postings("tea", pools=[RANDOM.pool]) == {"tea": set()}
    assert len(await store.search.in_reach(ids, REACH)) == 4
    assert await store.search.in_reach(ids, replace(REACH, only_session=THREAD.session)) == []


async def test_vectors_come_back_exactly_and_a_cursor_follows_every_change(store):
    one, two = await hear(store, 1, "One"), await hear(store, 2, "Two")
    assert await store.search.stale_sessions("m") == [HERE]
    await store.search.add_vectors(SERVER, HERE, "m", {one.id: VECTOR})
    assert await store.search.unembedded(HERE, "m", 9) == ({two.id: "Two"}, None)
    changes = (await store.search.changes({HERE: Cursor()}, "m"))[HERE]
    assert ([row[0] for row in changes.messages], list(changes.vectors)) == ([one.id, two.id], [(one.id, VECTOR)])
    await erase(store, sessions=(HERE,), external_ids=("2",))
    assert (await store.search.changes({HERE: changes.cursor}, "m"))[HERE].erased == [two.id]
    assert await store.search.unembedded(HERE, "new", 9) == ({one.id: "One"}, "m")
    await store.search.drop_vectors(HERE, "m")
    assert await store.search.unembedded(HERE, "new", 9) == ({one.id: "One"}, None)


async def test_facts_go_with_any_message_of_their_batch(store):
    one, two = await hear(store, 1, "I live in Busan."), await hear(store, 2, "Nice.")
    assert list((await store.facts.backlog(HERE, 9)).messages) == [one, two]
    added = [await store.facts.add(SERVER, [one.id, two.id], [(fact_of(one), {"busan"})]) for _ in range(2)]
    await store.facts.mark(GENERAL, 0, two.id + 1)
    (fact,) = await store.facts.find(REACH, {"busan": 5})
    assert (added, fact.object, fact.batch) == ([True, False], "Busan", (one.id, two.id))
    assert (await store.facts.count([HERE]), list((await store.facts.backlog(HERE, 9)).messages)) == (1, [])
    await erase(store, sessions=(HERE,), external_ids=("2",))
    assert await store.facts.find(REACH, {"busan": 5}) == []
    assert list((await store.facts.backlog(HERE, 9)).messages) == [one]


async def test_an_erasure_empties_its_chunk_and_all_above_it(store):
    summaries, said = store.summaries, [await hear(store, number, "Words") for number in range(3)]
    assert await summaries.unchunked(HERE, 9) == said
    await summaries.add_nodes(GENERAL, "chunk", [said[:2], said[2:], said[2:]])

    async def fill_all():
        while lacking := await summaries.lacking(HERE):
            await summaries.fill(GENERAL, 0, lacking[0], lacking[0].level, [message.id for message in lacking[1]])

    await fill_all()
    await summaries.add_nodes(GENERAL, "section", [chunks := await summaries.tops(HERE), chunks])
    await fill_all()
    (section,) = await summaries.tops(HERE)
    await summaries.fill(GENERAL, 0, section._replace(level="digest", through=chunks[-1].id), "All of it.", [])
    assert (await summaries.summary(HERE, [])).parts == ("All of it.",)
    await erase(store, sessions=(HERE,), external_ids=("0",))
    assert [piece.text for piece in await summaries.head(HERE)] == [None, "chunk"]
    assert [piece.text for piece in await summaries.tops(HERE)] == [None]


@pytest.mark.parametrize(("thorough", "left"), [(False, ["Which?", "And?", "No idea."]), (True, ["Which?", "And?"])])
async def test_an_erasure_follows_the_replies_that_drew_on_a_message(store, thorough, left):
    secret, _ = await exchange(store, 1, "The code is zanzibar.")
    sources = [Source("recalled", HERE, secret.id, secret.id, [secret.id]), Source("recent", HERE, 0, secret.id, None)]
    await exchange(store, 2, "Which?", "Zanzibar!", sources=sources)
    await exchange(store, 3, "And?", "No idea.", sources=sources)
    assert (await store.reply_sources.last([HERE])).sources == {"recalled": [secret], "recent": [secret]}
    await store.eraser.erase(await store.eraser.tombstone(GENERAL, ["1"]), thorough=thorough, jobs_due=())
    assert await texts(store) == left
    while await store.eraser.purge():
        pass
    assert await store.database.scrub()
    kept = await store.database.read(lambda tx: tx.rows("SELECT body FROM texts"))
    assert "zanzibar" not in str(kept).lower() and await admit(store, 1, "Again") == "repeat"
    assert await store.search.postings(SERVER, ["zanzibar"]) == {"zanzibar": []}


async def test_each_kind_of_selection_takes_its_own_messages(store):
    for number, (place, by) in enumerate([(GENERAL, MINA), (THREAD, JOON), (RANDOM, MINA), (RANDOM, ADA)]):
        await hear(store, number, f"Text {number}", place, by)
    selections = [{}, {"channel": HERE}, {"author_id": JOON.id}, {"pools": (RANDOM.pool,), "before": NOW + 3}]
    assert [await store.eraser.count(Selection(SERVER, **fields)) for fields in selections] == [4, 2, 1, 1]
    edit = Said("2", MINA, "Edited", NOW + 2, NOW + 9)
    await erase(store, sessions=(RANDOM.session,), external_ids=("2",), rewrite=(edit, estimate))
    assert await texts(store, RANDOM) == ["Edited", "Text 3"]
    assert [(await erase(store, **fields)).selected for fields in reversed(selections)] == [1, 1, 1, 1]
    for place in (GENERAL, THREAD):  # a thread holds a copy of its root
        await hear(store, 12, "The root", place)
    await erase(store, sessions=(HERE,), thorough=True)
    assert await texts(store, THREAD) == []
    await store.eraser.purge()
    assert await store.members.names(SERVER, [MINA.id, JOON.id]) == {}
