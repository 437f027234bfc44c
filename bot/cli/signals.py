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


def handle(action: Callable[[int, FrameType | None], object] | signal.Handlers) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, action)


def stop_event(deadline: float | None = None) -> "asyncio.Event":
    """`deadline` seconds after a signal the process exits, even if a thread is stuck on a lock or a download."""
    import asyncio  # It is slow to load, and `exit_at_once` cannot wait.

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
    handle(on_signal)
    return stop


def exit_at_once() -> None:
    """During start-up nothing is under way that a kill would harm."""
    handle(lambda *_: os._exit(0))


def unwind() -> None:
    """Both signals raise KeyboardInterrupt, so that half-written files are cleared away."""
    handle(signal.default_int_handler)


def unwind_at_next_await() -> None:
    """asyncpg hangs if KeyboardInterrupt is raised in the middle of its own code, so the signal waits for the loop."""
    import asyncio

    loop = asyncio.get_running_loop()
    handle(lambda *_: loop.is_closed() or loop.call_soon_threadsafe(signal.default_int_handler, signal.SIGINT, None))
