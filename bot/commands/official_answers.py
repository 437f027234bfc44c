"""What every command that gives an official answer does once it is stored."""

import asyncio
from contextlib import suppress

from bot.background.worker import drain
from bot.core import Core
from bot.domain.official_answers import Added
from bot.forgetting.erase import erase_replaced_answers

_VECTOR_SECONDS = 2


async def put_in_force(core: Core, added: Added) -> None:
    """Erases the answer that it replaces, and waits briefly for its vectors so that the next question finds it."""
    if added.replaces:
        await erase_replaced_answers(core, added.place.server)
    with suppress(TimeoutError):
        async with asyncio.timeout(_VECTOR_SECONDS):
            await drain(core, added.place.session, ["vectors"])
    core.work_due.set()
