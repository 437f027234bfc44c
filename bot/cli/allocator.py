"""Makes glibc give freed memory back. Left alone, it keeps what each thread has freed, so the process grows."""

import asyncio
import ctypes
import platform

from bot.concurrency.tasks import Tasks

_M_ARENA_MAX = -8  # from malloc.h
_TRIM_SECONDS = 60
_GLIBC = ctypes.CDLL("libc.so.6") if platform.libc_ver()[0] == "glibc" else None


def use_one_arena() -> None:
    """Call this before any thread starts. A trim cannot shrink other arenas, and the GIL leaves them little use."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def keep_trimming(tasks: Tasks) -> None:
    if glibc := _GLIBC:
        tasks.repeat("Giving back freed memory", lambda: asyncio.to_thread(glibc.malloc_trim, 0), _TRIM_SECONDS)
