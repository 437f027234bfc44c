import pytest

from bot.memory.search import recall
from bot.memory.search.recall import Recall
from storage.store import open_store
from tests.bot.memory.search.chat import Chat


@pytest.fixture
async def memory(database_target, monkeypatch):
    monkeypatch.setattr(recall, "ROWS", 400)  # so that 500 messages are a long history
    async with open_store(database_target) as store:
        yield Chat(store, Recall(store, None))
