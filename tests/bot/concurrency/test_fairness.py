"""Places are shared between servers."""

import asyncio

from bot.concurrency.fairness import FairGate


async def test_a_server_holds_only_its_share_and_a_waiter_that_gives_up_takes_no_place():
    gate, inside, ends = FairGate(3, a_server=2), set(), {}

    async def work(name):
        async with gate.enter(name[0]):
            inside.add(name)
            await ends.setdefault(name, asyncio.Event()).wait()
            inside.remove(name)

    async def after(*ending):
        for name in ending:
            ends[name].set()
        for _ in range(3):
            await asyncio.sleep(0)
        return sorted(inside)

    tasks = {name: asyncio.create_task(work(name)) for name in ("a1", "a2", "a3", "a4", "b1", "b2")}
    assert await after() == ["a1", "a2", "b1"]
    tasks["a3"].cancel()
    assert await after("b1") == ["a1", "a2", "b2"]
    assert await after("b2") == ["a1", "a2"]
    assert await after("a1") == ["a2", "a4"]
    assert await after("a2", "a4") == []
