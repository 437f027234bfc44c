"""What a source may cost: the limits on a server, each step of a reading, and the time until its text is gone."""

from collections import Counter

import pytest

from bot.documents import sources
from bot.documents.reading import Reading
from bot.domain import limits
from bot.domain.errors import InputError
from bot.domain.turns import Source
from bot.forgetting import erase
from tests.bot.documents.test_reading import SERVER, add, held, refresh, rig, site  # noqa: F401
from tests.fakes.fake_site import page
from tests.fakes.rig import ADA, GENERAL, Rig, text_of
from tests.fakes.stock import exchange
from tests.storage.tables.test_growth import count_rows

# ruff: noqa: F811
STRANGER = "discord:2"


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [("PAGES", 2, "2 pages"), ("PIECES", 3, "3 pieces"), ("BYTES", 1, "may fetch"), ("SECONDS", 0, "may take")],
)
async def test_a_strangers_limits_bind_only_strangers_and_dms(rig, site, monkeypatch, limit, value, cause):
    monkeypatch.setattr(limits, f"STRANGER_{limit}", value)
    await rig.core.meter.strangers.connected("discord", [SERVER], lambda server: True)
    for owner in (STRANGER, "discord:dm:7"):
        source = await add(rig, site, owner=owner)
        assert source.pages < 4 and cause in f"{source.fault} {await rig.store.documents.faults(source, 9)}"
    assert (await add(rig, site)).pages == 4


@pytest.mark.parametrize(("limit", "owner"), [("SERVER_SOURCES", SERVER), ("STRANGER_SOURCES", STRANGER)])
async def test_a_full_server_may_refresh_a_source_and_add_one_after_a_removal(rig, site, monkeypatch, limit, owner):
    monkeypatch.setattr(limits, limit, 1)
    await rig.core.meter.strangers.connected("discord", [SERVER], lambda server: True)
    first = await add(rig, site, "/docs/gym/", owner)
    with pytest.raises(InputError, match="may have 1 source;"):
        await add(rig, site, "/docs/pool.html", f"{owner}:10")
    assert (await add(rig, site, "/docs/gym/", owner)).id == first.id
    await sources.remove(rig.core, first, ADA.id)
    assert (await add(rig, site, "/docs/pool.html", owner)).pages == 1


async def test_a_removed_sources_text_leaves_the_files_before_its_rows_do(rig, site, tmp_path, monkeypatch):
    async def die(*_, **__):
        raise SystemError

    # The word is common only among the pieces that go, so the reply that has it must go too.
    site.pages["/docs/pool.html"] = page("Pool", {f"Lane {n}": f"Ask quokka, {n}." for n in range(6)})
    source = await add(rig, site)
    number, *_, unseen = [id for id, text in (await held(rig)).items() if "quokka" in text]
    (session,) = await rig.store.documents.at([source.pool], [f"{site.url}/docs/pool.html"])
    await exchange(rig.store, 1, "Who?", "Quokka.", sources=[Source("recalled", session, number, number, [number])])
    state = await rig.store.turns.session_state(GENERAL)
    assert await rig.store.turns.unchanged(state, [unseen], False)
    with monkeypatch.context() as patch, pytest.raises(SystemError):
        patch.setattr(erase, "erase_pages", die)
        await sources.remove(rig.core, source, ADA.id)
    data = b"".join(file.read_bytes() for file in tmp_path.glob("memory.db*"))
    assert not [word for word in ("uokka", "zebra4711", "Lockers", site.host) if word.encode() in data]
    assert not await rig.store.turns.unchanged(state, [unseen], False)
    assert not (await rig.store.search.unembedded(source.pool, "any", 9))[0]
    await erase.erase_removed_sources(rig.core)
    assert not await held(rig)


@pytest.mark.parametrize("statistics", ["stale", "fresh"])
async def test_no_step_for_a_page_reads_other_pages(site, postgres, postgres_url, monkeypatch, statistics):
    async with Rig(postgres_url, private_hosts=site.host) as rig:
        source = await add(rig, site)
        if statistics == "stale":
            postgres.sql("ANALYZE", postgres_url)
        postgres.sql(
            "INSERT INTO document_pages (name, source, address_slot, run, state, outcome, text_hash, seen_hash, pieces)"
            f" SELECT n, '{source.id}', 0, 9, 'done', 'new', n, n, 1 FROM generate_series(1, 3000) n"
            + "; ANALYZE"
            * (statistics == "fresh"),
            postgres_url,
        )
        site.pages["/docs/pool.html"] = page("Pool", {"Depth": "The pool is deep.", "Heat": "Warm."}, ("new.html",))
        site.pages["/docs/new.html"] = page("New", {"Sauna": "It is hot."})
        most, fetch_all = Counter(), Reading._fetch_all

        async def counted(reading):  # A reading's beginning and end count all its pages, once.
            with monkeypatch.context() as patch:
                counts, done = count_rows(patch), await fetch_all(reading)
            most.update(counts)
            return done

        monkeypatch.setattr(Reading, "_fetch_all", counted)
        await refresh(rig, source)
    assert len(most) > 20
    costly = [f"{rows} rows: {' '.join(sql.split())}" for sql, rows in most.items() if rows > 500]
    assert not costly, "\n".join(costly)


async def test_a_reply_starts_again_once_its_source_is_marked_as_removed(rig, site):
    async def reply(request):
        await rig.store.documents.remove(SERVER, source.id, None)
        return "It is zebra4711." if "zebra4711" in text_of(request) else "I do not know."

    source, rig.model.reply = await add(rig, site), reply
    await rig.ask("What is the code of the lockers?")
    assert len(rig.model.replies) == 2 and rig.posted == ["I do not know."]
