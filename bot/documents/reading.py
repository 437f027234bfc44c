"""One reading of a source: lists it, fetches what that leads to, and then lets go of what is no longer there.

Nothing leaves until the reading as a whole looks sound. A page that is unlike its stored version waits for that too,
and is fetched again in the stage `settling`, as are those that failed and those that name a canonical page.
"""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from bot.concurrency.tasks import all_of, report
from bot.concurrency.threads import off_loop
from bot.core import Core
from bot.documents.storing import Cut, cut, store_page
from bot.domain import limits
from bot.domain.documents import Allowance, Fetched, Page, Source, Visit, Waiting, digest
from bot.domain.errors import InputError, PlatformError, StaleError, StorageError
from bot.domain.text.strings import counted
from bot.forgetting.erase import erase_pages

_AT_ONCE, _BATCH, _LISTED_AT_ONCE = 4, 32, 500
_FAILURES_IN_A_ROW = 24  # After so many, the site is taken to be down.
_TURN_SECONDS = 20  # After so long, a reading records what it has, and makes way for any that waits.
_DAY, _SOON = 86_400, 3600  # A reading that a passing fault has marred is repeated soon.
_FEWEST_FOUND = 0.2  # Finding less than this share of the stored pages is a fault.


class Reading:
    def __init__(self, core: Core, source: Source, allowed: Allowance, takes_turns: bool) -> None:
        self._core, self._source, self._allowed, self._table = core, source, allowed, core.store.document_readings
        self._loader = core.readers.open(source.kind, source.address, source.base)
        self._follows = lru_cache(4096)(self._loader.follows)
        self._fetching, self._takes_turns, self._turn_ends = asyncio.Semaphore(_AT_ONCE), takes_turns, 0.0
        self._repeated, self._unmarked, self._sampled, self._front = frozenset[str](), 0, 0, ""
        self._size, self._failures, self._last_fault, self._marred = 0, 0, "", False

    async def run(self) -> None:
        """Runs until it ends or must pause. Raises StaleError if the source was removed, or is being read afresh."""
        try:
            await self._run()
        except (InputError, PlatformError) as error:
            pause = _SOON if isinstance(error, PlatformError) or self._source.kind == "folder" else _DAY
            await self._table.finish(self._source, str(error), None, self._core.clock() + pause)
        finally:
            await self._loader.close()

    async def _run(self) -> None:
        table, listed = self._table, await self._loader.listed()
        self._front = next(iter(listed), "")
        self._repeated, self._turn_ends = await table.repeated(self._source), time.monotonic() + _TURN_SECONDS
        if self._source.stage == "listing":
            for at in range(0, min(len(listed), limits.SOURCE_PAGES + 1), _LISTED_AT_ONCE):
                await table.enter(self._source, listed[at : at + _LISTED_AT_ONCE], self._allowed)
            if self._loader.partial:
                await table.enter_known(self._source)
            self._source = await table.advance(self._source, "fetching")
        if self._source.stage == "fetching":
            if not await self._fetch_all():
                return
            await self._check_sound()
            self._source = await table.advance(self._source, "settling")
        if not await self._fetch_all():
            return
        unreached, emptied = await table.leaving(self._source)
        await erase_pages(self._core, self._source, unreached, keep_address=False)
        await erase_pages(self._core, self._source, emptied, keep_address=True)
        await table.fetch_lone_copies(self._source)
        if not await self._fetch_all():
            return
        if not (await table.tally(self._source)).found:
            raise self._fault("no page with text was found")
        now = self._core.clock()
        await table.finish(self._source, "", now, now + (_SOON if self._marred else _DAY))

    async def _check_sound(self) -> None:
        before, found, familiar = await self._table.tally(self._source)
        if before and (found < _FEWEST_FOUND * before or (not familiar and 2 * found <= before)):
            raise self._fault(
                f"only {found:,} of its {counted(before, 'page')} could be found, as in an outage or behind a login",
                ". The old pages are kept; if they are gone for good, remove the source and add it again",
            )

    def _fault(self, what: str, advice: str = "") -> Exception:
        cause = f" ({self._last_fault})" if self._last_fault else ""
        return (PlatformError if advice or self._marred else InputError)(what + cause + advice)

    async def _fetch_all(self) -> bool:
        """Returns False if it has paused for another source."""
        while batch := await self._next():
            started = time.monotonic()
            visits = [visit for visit in await all_of([self._visit(page) for page in batch]) if visit]
            size, self._size, seconds = self._size, 0, time.monotonic() - started
            size, seconds = await self._table.record(self._source, visits, self._allowed, size, seconds)
            if self._failures >= _FAILURES_IN_A_ROW:
                raise PlatformError(f"one page after another failed ({self._last_fault})")
            if size > (most := self._allowed.bytes):
                raise InputError(f"one reading may fetch {most // 10**6:,} MB; add a narrower address")
            if seconds > (longest := self._allowed.seconds):
                raise InputError(f"one reading may take {longest / 60:.0f} minutes; add a narrower address")
            if time.monotonic() > self._turn_ends:
                if self._takes_turns and await self._table.others_wait(self._core.clock()):
                    return False
                self._turn_ends = time.monotonic() + _TURN_SECONDS
        return True

    async def _next(self) -> list[Waiting]:
        batch = await self._table.waiting(self._source, _BATCH)
        if self._unmarked > self._sampled * (4 if batch else 1):  # Looking early saves fetching every page twice.
            self._repeated, self._sampled = await self._table.find_repeated(self._source), self._unmarked
            return await self._table.waiting(self._source, _BATCH)
        return batch

    async def _visit(self, page: Waiting) -> Visit | None:
        """Returns None for a page that must wait, and for one with new bytes, which is recorded at once."""
        async with self._fetching:
            if self._failures >= _FAILURES_IN_A_ROW or time.monotonic() > self._turn_ends:
                return None
            await self._core.requests.give_way()
            try:
                fetched = await self._loader.fetch(page.address, page.version)
                self._failures = 0
                if fetched is None:
                    return Visit(page.name, "gone")
                self._size += len(fetched.data or b"")
                data = fetched.data
                data_hash = page.data_hash if data is None else await off_loop(len(data) // 100, digest, data)
                if data_hash == page.data_hash and not fetched.duplicate:
                    return Visit(page.name, "unchanged", fetched.version or page.version, data_hash)
                await self._take(page, fetched, data_hash)
                return None
            except (StaleError, StorageError):
                raise
            except Exception as error:
                return self._failed(page, error)

    def _failed(self, page: Waiting, error: Exception) -> Visit:
        passing, settling = isinstance(error, PlatformError), self._source.stage == "settling"
        self._last_fault = str(error)
        if not isinstance(error, InputError | PlatformError):
            report("Reading a page", error)
            self._last_fault = "a fault in the bot; see the log"
        self._failures += passing
        self._marred |= passing and settling
        return Visit(page.name, "failed", later=passing and not settling, fault=self._last_fault)

    async def _take(self, page: Waiting, fetched: Fetched, data_hash: str) -> None:
        source, document = self._source, await self._core.readers.convert(fetched)
        original = self._canonical(page, document.canonical)
        visit = Visit(page.name, "gone", links=await self._followed([*fetched.links, *document.links, original]))
        if not fetched.duplicate:
            new = await asyncio.to_thread(cut, document, self._repeated)
            self._unmarked += document.unmarked
            visit = replace(
                visit, version=fetched.version, data_hash=data_hash, seen_hash=new.text_hash, fault=document.fault,
                canonical=original and source.page_name(original), paragraphs=new.paragraphs,
            )  # fmt: skip
            async with self._table.storing.hold(source.pool):
                link, written = self._loader.link(fetched.address), document.written or fetched.modified
                visit = await self._store(visit, new, link, written)
        await self._table.record(source, [visit], self._allowed)

    async def _store(self, visit: Visit, new: Cut, link: str, written: float) -> Visit:
        old = await self._table.held(self._source, visit.name, new.text_hash, visit.canonical)
        familiar = any(one.text in new.anchors for one in old.pieces) or (
            (old.page and old.page.title == new.title)
            and 2 * sum(map(len, new.anchors)) > sum(len(one.text) for one in old.pieces)
        )
        visit = replace(visit, outcome="changed" if familiar else "new")
        doubtful = (old.pieces and not familiar) or (visit.canonical and not old.is_copy)
        if doubtful and self._source.stage == "fetching":
            return replace(visit, version="", data_hash="", later=True)
        if old.is_copy or not new.anchors:
            await self._table.describe(self._source, visit.name, Page("", link, {}), "")
        else:
            await store_page(self._core, self._source, visit.name, new, old.pieces, link, written, self._allowed)
        return visit

    def _canonical(self, page: Waiting, link: str) -> str:
        """Some themes give the front page as the canonical address of every page, so that one is not believed."""
        address = self._follows(link) if link else None
        return address if address and address not in (page.address, self._front) else ""

    async def _followed(self, links: Sequence[str]) -> list[str]:
        found = []
        for number, link in enumerate(dict.fromkeys(link.partition("#")[0] for link in links if link), 1):
            found.append(self._follows(link))
            if number % 100 == 0:  # An index may have tens of thousands.
                await asyncio.sleep(0)
        return list(dict.fromkeys(filter(None, found)))
