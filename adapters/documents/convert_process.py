"""Reads pages in a child process."""

import asyncio
import faulthandler
import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from bot.concurrency import child_process
from bot.domain.documents import Document, Fetched
from bot.domain.errors import InputError, PlatformError

log = logging.getLogger(__name__)

# A page may take this much CPU time, and as much again for each megabyte. Real pages take under a tenth of it.
SECONDS = {"html": 2.0, "markdown": 10.0, "mdx": 10.0, "plain": 10.0, "rst": 60.0}
_SLOWEST_MACHINE = 20  # The limit by the clock is this many times longer.
_MOST_GROWTH = 10  # Nested quotations and spanning cells make a text longer than its page.
_MEMORY_BYTES = 2_000_000_000
_IDLE_SECONDS = 20
_TOO_COMPLEX = "it takes too much time or memory to read"


class _Child:
    """It is kept between pages, since starting it costs as much as reading twenty."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.RLock()
        self._idle: threading.Timer | None = None

    def read(self, kind: str, fetched: Fetched) -> Document:
        seconds = SECONDS[kind] * (1 + len(fetched.data or b"") / 1e6)
        with self._lock:
            if self._idle:
                self._idle.cancel()
            try:
                answer = self._ask((kind, fetched, seconds))
            except (EOFError, OSError, pickle.UnpicklingError):
                log.warning("the process that read a page ended with status %s", status := self.stop())
                if status == -signal.SIGTERM:  # A service manager sends this to every process of the bot.
                    raise PlatformError("the process that reads pages was stopped") from None
                answer = _TOO_COMPLEX
            self._idle = threading.Timer(_IDLE_SECONDS, self.stop)
            self._idle.daemon = True
            self._idle.start()
        if isinstance(answer, str):
            raise InputError(answer)
        return answer

    def _ask(self, request: object) -> Document | str:
        if not self._process or self._process.poll() is not None:
            self.stop()
            self._process = _start()
        assert self._process.stdin and self._process.stdout
        pickle.dump(request, self._process.stdin)
        self._process.stdin.flush()
        answer: Document | str = pickle.load(self._process.stdout)
        return answer

    def stop(self) -> int | None:
        with self._lock:
            process, self._process = self._process, None
            if process:
                with suppress(OSError), process:
                    process.kill()
            return process.wait() if process else None


def _start() -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(child_process.command(__name__), **child_process.OPTIONS)
    except OSError as error:
        raise PlatformError(f"the process that reads pages could not be started: {error}") from None


_child = _Child()
_queue = ThreadPoolExecutor(1, "convert")  # Pages that wait take none of the event loop's own threads.


async def read_in_child(kind: str, fetched: Fetched) -> Document:
    return await asyncio.get_running_loop().run_in_executor(_queue, _child.read, kind, fetched)


def main() -> None:
    """Runs in the child, and answers each page with a document or a cause. EOFError ends it when the bot is gone."""
    child_process.limit_this_process(_MEMORY_BYTES)
    if sys.platform != "win32":
        os.nice(5)  # Replies come first.
    from adapters.documents.convert_text import read_text

    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    while True:
        kind, fetched, seconds = pickle.load(sys.stdin.buffer)
        # Unlike a Python handler, these also end a call into a library.
        faulthandler.dump_traceback_later(seconds * _SLOWEST_MACHINE, exit=True)
        if sys.platform != "win32":
            signal.setitimer(signal.ITIMER_PROF, seconds)
        answer: Document | str
        try:
            answer = read_text(kind, fetched)
            if sum(len(section.text) for section in answer.sections) > _MOST_GROWTH * (len(fetched.data) + 10_000):
                answer = _TOO_COMPLEX
        except InputError as error:
            answer = str(error)
        except (MemoryError, RecursionError):
            answer = _TOO_COMPLEX
        except Exception as error:
            answer = f"it could not be read ({type(error).__name__})"
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(answer, answers)
        answers.flush()
