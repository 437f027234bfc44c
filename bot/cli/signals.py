"""What SIGINT and SIGTERM do."""

import os
import signal
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import asyncio


def _handle(action: Callable[[int, FrameType | None], object] | signal.Handlers) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, action)


def stop_event(deadline: float | None = None) -> "asyncio.Event":
    """`deadline` seconds after a signal the process exits, even if a thread is stuck on a lock or a download."""
    import asyncio  # slow to load, and `exit_at_once` cannot wait

    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    signalled = threading.Event()

    def enforce(seconds: float) -> None:
        signalled.wait()
        time.sleep(seconds)
        os._exit(0)

    def on_signal(*_: object) -> None:
        if not signalled.is_set():
            signalled.set()
        if not loop.is_closed():
            loop.call_soon_threadsafe(stop.set)

    if deadline is not None:
        threading.Thread(target=enforce, args=[deadline], name="stop-deadline", daemon=True).start()
    _handle(on_signal)
    return stop


def exit_at_once() -> None:
    """For start-up, when nothing is under way that a kill would harm."""
    _handle(lambda *_: os._exit(0))


def ignore() -> None:
    """For the last moments: Python drops its own handlers before it exits."""
    _handle(signal.SIG_IGN)


def unwind() -> None:
    """Both signals raise KeyboardInterrupt, so that half-written files are cleared away."""
    _handle(signal.default_int_handler)


def unwind_at_next_await() -> None:
    """For work on PostgreSQL: asyncpg hangs if KeyboardInterrupt is raised in the middle of its own code."""
    import asyncio

    loop = asyncio.get_running_loop()
    _handle(lambda *_: loop.is_closed() or loop.call_soon_threadsafe(signal.default_int_handler, signal.SIGINT, None))
