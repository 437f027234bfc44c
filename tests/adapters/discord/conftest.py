import pytest

from tests.fakes.discord_rig import DiscordRig


@pytest.fixture
async def rig(monkeypatch):
    async with DiscordRig.open(monkeypatch) as rig:
        yield rig


@pytest.fixture
async def live(rig):
    await rig.start()
    return rig
