"""Runs `extract.py` on one PDF. A thread could not be stopped, and a crash in it would take the bot along."""

import asyncio
import json
import logging
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from subprocess import DEVNULL, PIPE
from weakref import WeakKeyDictionary

from bot.domain import limits
from bot.domain.errors import BackscrollError

log = logging.getLogger(__name__)

BROKEN = "it is broken, or not a PDF"
_PROGRAM = Path(__file__).with_name("extract.py")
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


def _command(pages: int, most_bytes: int, seconds: int) -> list[str]:
    # -I keeps the working folder off the path, but also PYTHONPATH and the user's packages, where the library may be.
    if not (library := find_spec("pypdfium2")) or not library.origin:
        raise _not_started("pypdfium2 is not installed")
    numbers = (pages, most_bytes, limits.PDF_MEMORY_BYTES, seconds + 1)
    return [sys.executable, "-I", str(_PROGRAM), str(Path(library.origin).parent.parent), *map(str, numbers)]


async def _run(data: bytes, pages: int, most_bytes: int, seconds: int) -> bytes:
    try:
        process = await asyncio.create_subprocess_exec(
            *_command(pages, most_bytes, seconds),
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,  # A warning may quote the file.
            env={"LC_ALL": "C"},  # This keeps out the bot's secrets. Windows refuses an empty environment.
            start_new_session=True,  # Otherwise Ctrl-C would end it before the bot has finished its replies.
        )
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
