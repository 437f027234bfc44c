from bot.domain.audience import Reach
from bot.domain.messages import Author, Entry, Said
from bot.domain.places import Place
from bot.memory.search import cache
from storage.store import open_store


async def test_many_small_pools_keep_to_their_share_and_push_no_large_one_out(monkeypatch):
    monkeypatch.setattr(cache, "SMALL", 100)
    monkeypatch.setattr(cache, "SMALL_BYTES", 10_000)
    async with open_store(":memory:") as store:
        indexes = cache.ChannelIndexes(store.search, "")

        async def ask(channel, messages=0):
            place = Place(f"discord:1:{channel}")
            said = [Said(str(n), Author("1", "Mina"), f"hello {n}", n) for n in range(messages)]
            await store.log.seed([Entry(place, one) for one in said], len, 0)
            return (await indexes.of(Reach(place.server, (place.pool,))))[0]

        large = await ask(0, 100)
        for channel in range(1, 20):
            await ask(channel, 3)
        assert indexes.size <= large.size + 10_000
        assert await ask(0) is large
        assert len((await ask(1)).ids) == 3
