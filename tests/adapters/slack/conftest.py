import pytest

from tests.fakes.slack_rig import SlackRig, fake_slack


@pytest.fixture
async def slack(monkeypatch):
    async with fake_slack(monkeypatch) as slack:
        yield slack


@pytest.fixture
async def rig(slack):
    async with SlackRig(slack).running() as rig:
        yield rig
