"""Commands that take minutes: their progress, their long answers, and what must not wait for them."""

import asyncio
import re
import time

import pytest

from adapters.slack import progress
from bot.domain import notices
from bot.domain.commands import Answer
from tests.fakes.world import shown


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)


def ask(rig, command, *, typed=False):
    """Mina gives a slow command, which the core runs as `command`."""
    rig.core.command = command
    if typed:
        rig.fake.say(rig.thread(), rig.mina, "!memory ask What?", "bot")
    else:
        rig.fake.command(rig.general, rig.mina, "ask", {"text": "What?"})


def is_private(rig):
    return all(post.only_for is rig.mina or post.place is rig.fake.dm(rig.mina) for post in rig.fake.posts)


def reporting(text, lines=8):
    async def command(call):
        for number in range(lines):
            await call.progress(f"Reading {number}")
            await asyncio.sleep(0.03)
        return Answer(text)

    return command


@pytest.mark.parametrize("quiet", [0, 60])
async def test_no_line_of_progress_is_left_beside_the_answer(rig, monkeypatch, quiet):
    monkeypatch.setattr(progress, "QUIET_SECONDS", quiet)
    ask(rig, reporting("Done."))
    await rig.until(lambda: "Done." in rig.shown())
    assert is_private(rig)
    if rig.fake.name == "discord":
        assert rig.shown() == ["Done."] and "Reading 0" in rig.fake.posts[0].drafts
    else:
        assert rig.shown() == [progress.RECEIPT] * (not quiet) + ["Done."]


async def test_a_line_that_is_slow_to_arrive_does_not_overwrite_the_answer(rig):
    async def command(call):
        showing = asyncio.create_task(call.progress("Reading"))
        await rig.until(lambda: not rig.fake.delays)
        showing.cancel()
        return Answer("Done.")

    rig.fake.delays = [0.3]
    ask(rig, command)
    await rig.until(lambda: sum(bool(draft) for post in rig.fake.posts for draft in post.drafts) == 2)
    assert rig.shown()[-1] == "Done."


async def test_a_typed_command_shows_one_private_line_or_a_typing_sign(rig):
    ask(rig, reporting("Done."), typed=True)
    await rig.until(lambda: "Done." in rig.shown())
    assert is_private(rig)
    if rig.fake.name == "discord":
        assert rig.shown() == ["Done."] and rig.fake.typing_signs
    else:
        assert rig.shown() == [progress.RECEIPT, "Done."]


@pytest.mark.parametrize(("count", "words"), [(60, "Mina said that the launch moves to Friday. " * 2), (150, "")])
async def test_an_answer_with_many_links_arrives_with_each_one_whole(rig, count, words):
    urls = [f"https://chat.test/{'1234567890/' * 6}{number:04}" for number in range(count)]
    ask(rig, reporting("".join(f"{words}[[{number}]]({url})" for number, url in enumerate(urls))))
    await rig.until(lambda: urls[-1] in shown(rig.fake.posts))
    whole = r"\[\[\d+\]\]\((\S+?)\)" if rig.fake.name == "discord" else r"<(\S+?)\|\[\d+\]>"
    assert re.findall(whole, "\n".join(rig.shown())) == urls
    assert is_private(rig) and not any(post.files or "Reading" in post.text for post in rig.fake.posts)


@pytest.mark.parametrize("typed", [False, True])
async def test_it_holds_up_neither_later_messages_nor_a_stop_and_its_caller_is_told(rig, typed):
    calls = []

    async def command(call):
        calls.append(call)
        await asyncio.Event().wait()

    ask(rig, command, typed=typed)
    await rig.until(lambda: calls)
    where = next(place for place in rig.fake.places.values() if rig.place(place) == calls[0].place)
    await rig.received(rig.fake.say(where, rig.joon, "Hello", "bot"))
    await rig.flush()
    began = time.monotonic()
    await rig.stop()
    assert time.monotonic() - began < 1.9
    assert rig.shown() == [notices.STOPPING] and is_private(rig) and not rig.fake.refused
