"""A reply that the platform or the database will not take ends in a notice, is paid for, and blocks nothing."""

import pytest

from bot.domain import notices
from bot.domain.errors import CannotPostError, PlatformError, StorageError
from bot.domain.model_calls import Completion
from bot.turn import delivery
from storage.tables import ledger, reply_sources
from tests.fakes.adapter_rig import until
from tests.fakes.rig import ADA, GENERAL, Rig


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(delivery, "_RETRY_PAUSES", (0, 0))
    monkeypatch.setattr(delivery, "_FIRST_DRAFT", 0)


def failing(rig, fails, error):
    """`fails` is asked about the text of each post and edit."""
    post, edit = rig.platform.post, rig.platform.edit

    async def check(text, sending):
        if fails(text):
            raise error
        return await sending()

    rig.platform.post = lambda place, text, *rest: check(text, lambda: post(place, text, *rest))
    rig.platform.edit = lambda place, post_id, text: check(text, lambda: edit(place, post_id, text))


@pytest.mark.parametrize("error", [CannotPostError("a new rule"), PlatformError("HTTP 500"), ValueError("a bug")])
@pytest.mark.parametrize("reply", ["Cursed", "Fine so far. " * 200 + "Cursed"], ids=["short", "split"])
@pytest.mark.parametrize("opted_out", [False, True])
async def test_a_reply_that_always_fails_becomes_a_notice_and_the_session_goes_on(error, reply, opted_out):
    async with Rig() as rig:
        if opted_out:
            await rig.command("opt-out")
        failing(rig, lambda text: "Cursed" in text, error)
        rig.model.reply = lambda request: reply if len(rig.model.replies) == 1 else "Noted."
        await rig.say("Hello", by=ADA)
        assert "Cursed" not in await rig.ask()
        assert rig.posted == [notices.NOT_ALLOWED, "Noted."]


@pytest.mark.parametrize("failures", range(1, 10))
async def test_a_reply_outlasts_an_outage_of_any_length(failures):
    async with Rig() as rig:
        left = iter(range(failures))
        failing(rig, lambda text: next(left, None) is not None, PlatformError("HTTP 503"))
        await rig.say("Hello")
        assert rig.posted == ["Noted."] and len(rig.model.replies) == 1


async def test_a_draft_that_may_not_be_edited_is_followed_by_a_notice():
    async def refuse(*_):
        raise CannotPostError("the workspace allows no edits")

    async def slowly(request):
        rig.model.on_text("Half")
        await until(lambda: rig.posted)
        return "Half an answer"

    async with Rig() as rig:
        rig.platform.edit, rig.model.reply = refuse, slowly
        await rig.say("Hello")
        assert rig.posted == ["Half", notices.NOT_ALLOWED]


@pytest.mark.parametrize("error", [StorageError("the disk is full"), KeyError("a bug")])
@pytest.mark.parametrize("ledger_fails", [False, True])
async def test_a_reply_that_cannot_be_stored_is_charged_once(monkeypatch, error, ledger_fails):
    async def full(*_):
        raise StorageError("the disk is full")

    async def fail(*_):
        if ledger_fails:
            monkeypatch.setattr(ledger, "charge", full)
        raise error

    async with Rig(default_daily_tokens=1000) as rig:
        with monkeypatch.context() as patch:
            patch.setattr(reply_sources, "keep", fail)
            charge, rig.model.reply = ledger.charge, lambda request: Completion("Noted.", 990, 10)
            await rig.say("Hello")
        await rig.say("Again")
        assert "budget" in rig.posted[-1] and len(rig.model.replies) == 1
        monkeypatch.setattr(ledger, "charge", charge)
        await rig.core.meter.charge()
        assert [row[4:7] for row in await rig.store.ledger.spending(GENERAL.server)] == [(1, 990, 10)]
