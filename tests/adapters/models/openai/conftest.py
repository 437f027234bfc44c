from dataclasses import replace

import pytest

from adapters.models import make_model
from adapters.models.openai import client
from bot.settings.environment import parse_config
from tests.fakes.fake_openai import FakeOpenAI


@pytest.fixture
async def server(monkeypatch):
    monkeypatch.setattr(client, "FIRST_WAIT", 0.001)
    async with FakeOpenAI() as server:
        yield server


@pytest.fixture
async def connect(server):
    made = []

    def connect(timeout=30, **variables):
        made.append(make_model(replace(parse_config(server.environment() | variables), model_timeout=timeout)))
        return made[-1]

    yield connect
    for model in made:
        await model.close()


@pytest.fixture
def model(connect):
    return connect()
