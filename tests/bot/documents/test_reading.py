"""A source is read, kept current and erased, with the real loaders and a site on loopback."""

import asyncio
import os

import pytest
from aiohttp import web

from bot.background.worker import run_step
from bot.documents import job, reading, sources
from bot.domain import limits
from bot.domain.errors import InputError
from bot.domain.messages import Attachment
from bot.domain.places import Place
from bot.domain.records import Selection
from bot.domain.turns import Source
from bot.forgetting.erase import erase, erase_removed_sources, scrub
from tests.bot.pdf.pdfs import PICTURE, pdf
from tests.fakes.fake_site import FakeSite, page
from tests.fakes.forgetting import attach_page
from tests.fakes.operator import command
from tests.fakes.rig import ADA, GENERAL, RANDOM, Rig
from tests.fakes.stock import exchange

SERVER, DAY = GENERAL.server, 86_400
LOCKERS = {"Sizes": "There are two sizes.", "Codes": "The code is zebra4711.", "Keys": "Keys are at the desk."}


@pytest.fixture
async def site():
    async with FakeSite() as site:
        site.pages |= {
            "/docs/": page("Manual", {"Welcome": "This covers the club."}, ("gym/", "pool.html")),
            "/docs/pool.html": page("Pool", {"Depth": "The pool is deep."}),
            "/docs/gym/": page("Gym", {"Hours": "The gym opens at six."}, ("lockers.html",)),
            "/docs/gym/lockers.html": page("Lockers", LOCKERS),
        }
        yield site


@pytest.fixture
async def rig(site, tmp_path):
    async with Rig(tmp_path / "memory.db", private_hosts=site.host) as rig:
        yield rig


async def add(rig, site, path="/docs/", owner=SERVER, tell=None):
    return await job.read_now(rig.core, await sources.add(rig.core, owner, site.url + path, ADA.id, tell=tell))


async def refresh(rig, source):
    await sources.refresh(rig.core, source)
    return await job.read_now(rig.core, source)


async def held(rig):
    """The last line of each piece by its id, in each page's order."""
    sql = "SELECT id, text FROM messages WHERE hidden = 0 AND role = 'user' AND session LIKE '%::%' "
    found = await rig.store.database.read(lambda tx: tx.rows(sql + "ORDER BY session, position"))
    return {number: text.splitlines()[-1] for number, text in found}


async def in_files(rig, folder, *words):
    await scrub(rig.core, always=True)
    data = b"".join(file.read_bytes() for file in folder.glob("memory.db*"))
    return [word for word in words if word.encode() in data]


async def test_a_refresh_stores_only_what_changed_and_a_removal_leaves_no_row(site, database_target):
    async with Rig(database_target, private_hosts=site.host) as rig:
        source = await add(rig, site)
        assert (source.pages, source.pieces, source.fault) == (4, 6, "")
        before = await held(rig)
        await refresh(rig, source)
        assert await held(rig) == before
        site.pages["/docs/gym/lockers.html"] = page("Lockers", LOCKERS | {"Codes": "The code is otter8."})
        del site.pages["/docs/pool.html"]
        assert (await refresh(rig, source)).pages == 3
        after = await held(rig)
        assert {before[id] for id in before.keys() - after} == {LOCKERS["Codes"], "The pool is deep."}
        assert [after[id] for id in after.keys() - before] == ["The code is otter8."]
        assert "sizes. The code is otter8. Keys" in " ".join(after.values())
        (session,) = await rig.store.documents.at([source.pool], [link := f"{site.url}/docs/gym/lockers.html"])
        found = (await rig.store.documents.pages([session]))[session]
        assert [found.link_to(id) for id in found.anchors] == [f"{link}#{name.lower()}" for name in LOCKERS]
        await sources.remove(rig.core, source, ADA.id)
        await scrub(rig.core)
        for table in ("log", "sessions", "document_sources", "document_pages", "document_lists"):
            assert not await rig.store.database.read(lambda tx, table=table: tx.rows(f"SELECT 1 FROM {table}"))


def _down(site):
    site.down = True


def _all_missing(site):
    site.pages.clear()


def _behind_a_wall(site):
    site.pages |= dict.fromkeys(site.pages, page("Members only", {"Welcome": "Please identify yourself first."}))


def _one_hub_fails(site):
    site.statuses["/docs/gym/"] = 403


@pytest.mark.parametrize("mishap", [_down, _all_missing, _behind_a_wall, _one_hub_fails])
async def test_a_site_in_trouble_keeps_its_pages_and_the_next_refresh_is_clean(rig, site, mishap):
    source, pages = await add(rig, site), dict(site.pages)
    before = await held(rig)
    mishap(site)
    troubled = await refresh(rig, source)
    assert (troubled.fault or troubled.failed) and await held(rig) == before
    site.down, site.pages, site.statuses = False, pages, {}
    mended = await refresh(rig, source)
    assert not (mended.fault or mended.failed) and await held(rig) == before


async def test_a_page_leaves_when_nothing_leads_to_it_and_stays_when_it_is_renamed_or_rewritten(rig, site):
    source = await add(rig, site)
    site.pages["/docs/"] = page("Handbook", {"Hello": "All is new."}, ("swim.html", "gym/"))
    site.pages["/docs/swim.html"] = site.pages.pop("/docs/pool.html")
    site.pages["/docs/gym/"] = page("Gym", {"Hours": "The gym opens at six."})
    await refresh(rig, source)
    assert sorted((await held(rig)).values()) == ["All is new.", "The gym opens at six.", "The pool is deep."]


async def test_copies_are_stored_once_until_their_original_goes(rig, site):
    canonical = f'<head><link rel="canonical" href="{site.url}/docs/gym/lockers.html">'
    site.pages |= {
        "/docs/": page("Manual", {"Welcome": "This covers the club."}, ("print.html", "gym/", "pool.html", "b.html")),
        "/docs/print.html": page("Lockers, to print", LOCKERS).replace("<head>", canonical),
        "/docs/b.html": site.pages["/docs/pool.html"],
    }
    whole, part = await add(rig, site), await add(rig, site, "/docs/gym/")
    assert (whole.pages, part.pages, part.fault, len(await held(rig))) == (4, 0, "", 6)
    await sources.remove(rig.core, whole, ADA.id)
    await job.look_after(rig.core)
    assert (await job.read_now(rig.core, part)).pages == 2


async def test_overlapping_sources_that_are_read_at_once_hold_each_page_once(rig, site):
    await asyncio.gather(add(rig, site, "/docs/gym/"), add(rig, site))
    assert len(await held(rig)) == 6


async def test_a_slow_reading_makes_way_for_one_that_waits(rig, site, monkeypatch):
    monkeypatch.setattr(reading, "_TURN_SECONDS", 0.2)

    async def slow(request):
        await asyncio.sleep(0.2)
        return web.Response(text=site.pages[request.path], content_type="text/html")

    site.handlers["/docs/gym/"] = slow
    first = await sources.add(rig.core, SERVER, f"{site.url}/docs/", ADA.id, tell=GENERAL)
    await sources.add(rig.core, "discord:2", f"{site.url}/docs/", ADA.id, tell=Place("discord:2:20"))
    claim = await rig.store.jobs.claim(["documents"], rig.now, rig.now, 15, first.job, [])
    assert await run_step(rig.core, claim, step=job.queue(rig.core).step)
    assert (await rig.store.documents.source(first.id)).waiting
    assert (await job.read_now(rig.core, first)).pages == 4


async def test_what_every_page_of_an_unmarked_theme_repeats_is_dropped(rig, site):
    links = "".join(f'<a href="{n}.html">Part {n}</a> ' for n in range(5))
    for n, name in enumerate(["", *(f"{n}.html" for n in range(5))]):
        body = f"<h1>Part {n}</h1><p>Fact {n}.</p><p>{links * (not n)}</p><p>Ask our friendly staff for more.</p>"
        site.pages[f"/docs/{name}"] = f"<html><title>Part {n}</title><body>{body}</body></html>"
    source = await add(rig, site)
    texts = await rig.store.database.read(lambda tx: tx.column("SELECT text FROM messages WHERE hidden = 0"))
    assert source.pages == 6 and not any("friendly" in text for text in texts)


async def test_a_reading_goes_on_after_a_restart_and_its_end_is_told_once(rig, site, monkeypatch):
    monkeypatch.setattr(reading, "_BATCH", 1)
    site.statuses["/docs/pool.html"], reached, go_on = 403, asyncio.Event(), asyncio.Event()

    async def slow(request):
        reached.set()
        await go_on.wait()
        return web.Response(text=site.pages[request.path], content_type="text/html")

    site.handlers["/docs/gym/lockers.html"] = slow
    source = await sources.add(rig.core, SERVER, f"{site.url}/docs/", ADA.id, tell=GENERAL)
    rig.service.start()
    await asyncio.wait_for(reached.wait(), 20)
    await rig.restart()
    go_on.set()
    assert (await job.read_now(rig.core, source)).pages == 3 and site.requested.count("/docs/gym/") == 1
    for _ in range(2):
        await job.look_after(rig.core)
    (notice,) = rig.posted
    assert "3 pages" in notice and "pool.html" in notice and "403" in notice
    rig.now += DAY
    await job.look_after(rig.core)
    assert (await job.read_now(rig.core, source)).run == 2
    await job.look_after(rig.core)
    assert rig.posted == [notice]


async def test_a_notice_names_no_source_that_its_readers_may_not_use(rig, site):
    await add(rig, site, owner=RANDOM.pool, tell=GENERAL)
    await job.look_after(rig.core)
    assert len(rig.posted) == 1 and site.host not in rig.posted[0]


@pytest.mark.parametrize("how", ["remove", "wipe channel", "wipe server"])
async def test_an_erasure_during_a_reading_stops_it_and_leaves_nothing(rig, site, tmp_path, how):
    source = await sources.add(rig.core, GENERAL.pool, f"{site.url}/docs/", ADA.id)

    async def erasing(request):
        if how == "remove":
            await sources.remove(rig.core, source, ADA.id)
        else:
            await erase(rig.core, Selection(SERVER, channel=GENERAL.session * (how == "wipe channel")), thorough=True)
        return web.Response(text=site.pages[request.path], content_type="text/html")

    site.handlers["/docs/gym/lockers.html"] = erasing
    assert await job.read_now(rig.core, source) is None
    assert not await in_files(rig, tmp_path, "zebra4711", "opens at six", "lockers.html", site.host, "Manual")


async def test_a_reply_that_repeats_a_removed_page_goes_and_another_stays(rig, site, tmp_path):
    source = await add(rig, site)
    (number,) = [id for id, text in (await held(rig)).items() if "zebra" in text]
    (session,) = await rig.store.documents.at([source.pool], [f"{site.url}/docs/gym/lockers.html"])
    shown = [Source("recalled", session, number, number, [number])]
    await exchange(rig.store, 1, "Which code?", "It is zebra4711.", sources=shown)
    await exchange(rig.store, 2, "Hello?", "Good morning.", RANDOM, sources=shown)
    await sources.remove(rig.core, source, ADA.id)
    assert await in_files(rig, tmp_path, "zebra4711", "Good morning") == ["Good morning"]


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [
        ("SOURCE_PAGES", 2, "a source may have 2 pages"),
        ("SERVER_PAGES", 2, "server may have 2 pages"),
        ("SOURCE_BYTES", 1, "may fetch"),
        ("SOURCE_SECONDS", 0, "may take"),
        ("SERVER_PIECES", 3, "may have 3 pieces"),
    ],
)
async def test_a_limit_is_named_and_what_it_left_out_is_read_once_there_is_room(rig, site, limit, value, cause):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, limit, value)
        source = await add(rig, site, tell=GENERAL)
    await job.look_after(rig.core)
    assert cause in rig.posted[0] and 0 < source.pages < 4
    assert (await refresh(rig, source)).pages == 4


@pytest.mark.parametrize("lost", ["memory.db", "memory.db.erasures"])
async def test_no_replaced_or_removed_text_comes_back_with_a_restore_and_dropped_pages_are_read_again(
    site, tmp_path, lost
):
    site.pages["/old/"] = page("Old", {"Sauna": "Ask for quokka."})
    site.pages["/docs/gym/lockers.html"] = page("Lockers", LOCKERS | {"Walrus": "It has tusks."})
    async with Rig(path := tmp_path / "memory.db", private_hosts=site.host) as rig:
        source, gone = await add(rig, site, owner="slack:T1:C1"), await add(rig, site, "/old/")
        await attach_page(rig, Place(SERVER), "likes.md", "narwhal")
        await command(path, "backup", tmp_path / "backup.db")
        await sources.remove(rig.core, gone, ADA.id)
        await attach_page(rig, Place(SERVER), "likes.md", "heron")
        site.pages["/docs/gym/lockers.html"] = page("Lockers", LOCKERS | {"Codes": "The code is otter8."})
        pool = site.pages.pop("/docs/pool.html")
        await refresh(rig, source)
        await scrub(rig.core)
        await rig.store.sessions.move_channel("slack:T1:C1", "slack:T1:C2")
    (tmp_path / lost).unlink()
    assert await command(path, "restore", tmp_path / "backup.db") == 0
    async with rig:
        words = "quokka", "/old/", "narwhal", "zebra4711", "walrus", "pool is deep", '"Pool"', "two sizes"
        assert await in_files(rig, tmp_path, *words) == ["two sizes"]
        (file,) = await rig.store.documents.sources(SERVER)
        assert file.pieces == 0 and "attach it again" in file.fault
        site.pages["/docs/pool.html"] = pool  # Its ETag is the one in the backup, and so is that of the page before it.
        await job.look_after(rig.core)
        read = await job.read_now(rig.core, await rig.store.documents.source(source.id))
        assert (read.pages, read.pieces, read.fault) == (4, 6, "")
        assert {"The pool is deep.", "The code is otter8."} < {*(await held(rig)).values()}


async def test_a_source_follows_its_channel_to_a_new_id(site, database_target):
    async with Rig(database_target, private_hosts=site.host) as rig:
        source = await add(rig, site, owner="slack:T1:C1")
        before = await held(rig)
        await rig.store.sessions.move_channel("slack:T1:C1", "slack:T1:C2")
        moved = await refresh(rig, source)
        assert (moved.owner, moved.pages) == ("slack:T1:C2", 4) and await held(rig) == before
        await sources.remove(rig.core, moved, ADA.id)
        assert not await held(rig)


async def test_a_removed_source_is_out_of_reach_before_its_pieces_are_erased(site, database_target):
    async with Rig(database_target, private_hosts=site.host) as rig:
        gone, stays = await add(rig, site, "/docs/gym/"), await add(rig, site, "/docs/pool.html")
        await rig.store.documents.remove(SERVER, gone.id, None)
        assert not (await rig.store.turns.session_state(GENERAL)).knowledge
        await erase_removed_sources(rig.core)
        assert (await rig.store.turns.session_state(GENERAL)).knowledge == (stays.pool,)


async def test_a_missing_folder_is_an_outage(rig, tmp_path):
    (folder := tmp_path / "manual").mkdir()
    (folder / "a.md").write_text("# Towels\nThey are free.")
    source = await job.read_now(rig.core, await sources.add(rig.core, SERVER, str(folder), "", local=True))
    folder.rename(tmp_path / "elsewhere")
    assert (await refresh(rig, source)).fault and [*(await held(rig)).values()] == ["They are free."]


async def test_a_file_replaces_its_namesake_only_if_it_can_be_read(rig):
    async def attach(data, name="rules.md"):
        async def read():
            return data

        return await sources.add_file(rig.core, SERVER, Attachment(name, "", len(data), read), ADA.id)

    await attach(b"# Rules\nNo running.")
    await attach(b"# House\nNo diving.")
    for name in ("rules.md", "other.md"):
        with pytest.raises(InputError):
            await attach(b"", name)
    assert [*(await held(rig)).values()] == ["No diving."] and len(await rig.store.documents.sources(SERVER)) == 1


async def test_sources_that_are_refreshed_together_share_a_notice_and_hold_up_no_other(rig, site):
    gym, pool = await add(rig, site, "/docs/gym/"), await add(rig, site, "/docs/pool.html")
    site.statuses["/docs/gym/lockers.html"] = 403
    await sources.refresh(rig.core, gym, pool, tell=GENERAL)
    await job.read_now(rig.core, gym)
    await add(rig, site, "/docs/gym/index.html", owner=GENERAL.pool, tell=GENERAL)
    await job.look_after(rig.core)
    assert len(rig.posted) == 1 and "source 3" in rig.posted[0]
    await job.read_now(rig.core, pool)
    for _ in range(2):
        await job.look_after(rig.core)
    assert len(rig.posted) == 2 and "2 sources, but not all of source 1 could" in rig.posted[1]


async def test_a_closed_subfolder_is_named_keeps_its_pages_and_stops_no_other(rig, tmp_path, monkeypatch):
    (closed := tmp_path / "manual" / "staff").mkdir(parents=True)
    (closed / "keys.md").write_text("Keys are at the desk.")
    source = await job.read_now(rig.core, await sources.add(rig.core, SERVER, str(closed.parent), ADA.id, local=True))
    (closed.parent / "pool.md").write_text("The pool is deep.")

    def scandir(path, real=os.scandir):  # No mode keeps root out.
        if "/staff" in str(path):
            raise PermissionError(13, "Permission denied", str(path))
        return real(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        source = await refresh(rig, source)
    assert source.pages == 2
    assert await rig.store.documents.faults(source, 5) == [("staff", "the bot has no permission to read it")]
    assert not (await refresh(rig, source)).failed


async def test_a_pdfs_scanned_pages_are_named_until_they_are_mended(database_target, tmp_path):
    (file := tmp_path / "rules.pdf").write_bytes(pdf("No diving.", "", PICTURE, PICTURE))
    async with Rig(database_target) as rig:
        source = await job.read_now(rig.core, await sources.add(rig.core, SERVER, str(file), ADA.id, local=True))
        source = await refresh(rig, source)
        ((_, cause),) = await rig.store.documents.faults(source, 5)
        assert (source.pages, source.failed) == (1, 1) and cause.endswith("pages: 3-4")
        file.write_bytes(pdf("No diving.", "", "No running."))
        assert not (await refresh(rig, source)).failed
