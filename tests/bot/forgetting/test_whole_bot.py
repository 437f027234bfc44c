"""Erasure through the real executable, on both platforms."""

import asyncio
import sys
from asyncio.subprocess import PIPE

from tests.fakes.driver import canary, fact

READER = """
import sqlcipher3, sys
connection = sqlcipher3.connect(sys.argv[1], isolation_level=None)
connection.execute("BEGIN")
print(connection.execute("SELECT count(*) FROM log").fetchall(), flush=True)
sys.stdin.read()
"""


async def test_deletes_edits_forget_me_and_wipe_reach_the_files(chat):
    await chat.start()
    place, leaver = chat.session(), chat.platform.member(name := canary())
    deleted, old, new = canary(), canary(), canary()
    first, second = [await chat.ask(place, fact(word)) for word in (deleted, old)]
    leavers, kept = await chat.tell(place, by=leaver), await chat.tell(place, by=chat.joon)
    assert all(map(chat.bot.stores, (deleted, old, leavers, name)))
    chat.platform.delete(first.message)
    chat.platform.edit(second.message, fact(new))
    await chat.command(chat.general, "forget-me", by=leaver, confirm=True)
    await chat.erased(deleted, old, leavers, name)
    chat.platform.deliver(first.message)
    assert await chat.recalls(place) == {new, kept}
    await chat.command(chat.general, "wipe", scope="server", confirm=True)
    await chat.erased(new, kept)
    assert not any(word in chat.bot.log.read_text() for word in (deleted, old, new, leavers, name, kept))


async def test_a_start_finishes_a_scrub_that_a_kill_cut_off_and_applies_what_changed_since(chat):
    await chat.start()
    place = chat.session()
    unscrubbed, deleted, old, new, kept = (canary() for _ in range(5))
    first, second, third, _ = [await chat.ask(place, fact(word)) for word in (unscrubbed, deleted, old, kept)]
    # Another program's open read keeps the scrub from ending.
    database = chat.bot.environment["BACKSCROLL_DATABASE"]
    reader = await asyncio.create_subprocess_exec(sys.executable, "-c", READER, database, stdin=PIPE, stdout=PIPE)
    try:
        assert await reader.stdout.readline()
        chat.platform.delete(first.message)
        await chat.ask_until(place, lambda prompt: unscrubbed not in prompt)
        await chat.bot.kill()
    finally:
        reader.kill()
        await reader.wait()
    assert chat.bot.stores(unscrubbed)
    # No event tells of these.
    second.message.deleted = True
    third.message.text, third.message.edited = fact(new), third.message.created + 5
    await chat.start()
    await chat.erased(unscrubbed, deleted, old)
    assert await chat.recalls(place) == {new, kept}
