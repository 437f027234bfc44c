"""Runs `extract.py` on one PDF, in a child process."""

import asyncio
import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from bot.concurrency import child_process
from bot.domain import limits
from bot.domain.errors import BackscrollError

log = logging.getLogger(__name__)

BROKEN = "it is broken, or not a PDF"
_PROGRAM = "bot.pdf.extract"
_AT_ONCE = 2
MANUAL_PAGES = 5000
_MANUAL_SECONDS = 180
_running: WeakKeyDictionary[asyncio.AbstractEventLoop, tuple[asyncio.Semaphore, ...]] = WeakKeyDictionary()


class UnreadPdfError(BackscrollError):
    """Its message tells the model why the PDF was not read."""


@dataclass(frozen=True, slots=True)
class Pages:
    texts: list[str | None]  # A page without text gives "", and a damaged one None.
    count: int  # The whole file has this many pages.
    partial: list[int]  # Most of what these pages show could not be read, though they may have text, such as a stamp.
    xfa: bool  # The file is a form that only Adobe's viewer lays out.
    files: int  # This many other files are embedded in it.
    title: str = ""
    written: str = ""  # This is in PDF's own form, as in "D:20260131120000Z".
    outline: Sequence[tuple[int, str, int]] = ()  # Each entry has a level from 0, a title and a page's index.


async def extract_pages(data: bytes, most_bytes: int, *, manual: bool = False) -> Pages:
    """Stops at the limit on pages, or with the page that passes `most_bytes` of text.

    A manual gets more pages and time, and a queue of its own, so that no member's attachment waits for it.
    """
    pages, seconds = (MANUAL_PAGES, _MANUAL_SECONDS) if manual else (limits.PDF_PAGES, limits.PDF_SECONDS)
    queues = _running.setdefault(asyncio.get_running_loop(), (asyncio.Semaphore(_AT_ONCE), asyncio.Semaphore(1)))
    async with queues[manual]:
        report = json.loads(await _run(data, pages, most_bytes, seconds))
    match report.get("error"):
        case None:
            return Pages(**report)
        case "encrypted":
            raise UnreadPdfError("it is encrypted; a copy without a password can be read")
        case "library":
            raise _not_started("pypdfium2 could not be imported")
    raise UnreadPdfError(BROKEN)


async def _run(data: bytes, pages: int, most_bytes: int, seconds: int) -> bytes:
    command = child_process.command(_PROGRAM, pages, most_bytes, limits.PDF_MEMORY_BYTES, seconds + 1)
    try:
        process = await asyncio.create_subprocess_exec(*command, **child_process.OPTIONS)
    except (OSError, NotImplementedError) as error:  # Some event loops cannot start child processes.
        raise _not_started(repr(error)) from None
    try:
        async with asyncio.timeout(seconds):
            output, _ = await process.communicate(data)
    except TimeoutError:
        raise UnreadPdfError(f"it took more than {seconds} seconds to read") from None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()
    if process.returncode:
        log.warning("the process that read a PDF ended with status %d", process.returncode)
        raise UnreadPdfError("it is broken, or takes too much memory to read")
    return output


def _not_started(reason: str) -> UnreadPdfError:
    log.error("a PDF was not read: %s", reason)
    return UnreadPdfError("the PDF reader could not be started; the bot's log says why")
