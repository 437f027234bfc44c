import platform
import subprocess
import sys
from pathlib import Path

import pytest

# In a process of its own, since the setting cannot be taken back.
PROGRAM = """
import asyncio, resource
from pathlib import Path
from bot.cli import run
from bot.concurrency.tasks import Tasks

def megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() // 10**6

def leave_gaps():
    return [b"x" * 50_000 for _ in range(2000)][::50]

async def main():
    run.use_one_arena()
    before = megabytes()
    kept = await asyncio.to_thread(leave_gaps)
    held = megabytes()
    run.keep_trimming(Tasks())
    await asyncio.sleep(0)
    await asyncio.get_running_loop().shutdown_default_executor()
    print(held - before, megabytes() - before)

asyncio.run(main())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is tuned")
def test_memory_that_a_thread_freed_between_live_blocks_is_given_back():
    root = Path(__file__).parents[3]
    output = subprocess.run([sys.executable, "-c", PROGRAM], cwd=root, check=True, capture_output=True).stdout
    held, left = map(int, output.split())
    assert held > 90
    assert left < 10
