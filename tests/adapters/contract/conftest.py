import pytest

from tests.fakes.discord_rig import DiscordRig
from tests.fakes.slack_rig import SlackRig
from tests.fakes.terminal_rig import TerminalRig

RIGS = {"discord": DiscordRig, "slack": SlackRig}
WITH_TERMINAL = RIGS | {"terminal": TerminalRig}


@pytest.fixture(params=RIGS)
async def unstarted(request, monkeypatch):
    async with RIGS[request.param].open(monkeypatch) as rig:
        yield rig


@pytest.fixture
async def rig(unstarted):
    await unstarted.start()
    return unstarted


@pytest.fixture(params=WITH_TERMINAL)
async def any_rig(request, monkeypatch):
    """The terminal too, which has one member, one place and no past."""
    async with WITH_TERMINAL[request.param].open(monkeypatch) as rig:
        await rig.start()
        yield rig


@pytest.fixture
async def asked(rig):
    """A request's place and id."""
    incoming = await rig.ask("Hello")
    return incoming.place, incoming.said.id
