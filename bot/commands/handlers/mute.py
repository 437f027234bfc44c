"""`mute` and `unmute`."""

from bot.commands.invocation import Invocation
from bot.commands.spec import Command
from bot.domain.commands import Answer
from bot.domain.errors import InputError


def _muting(use: Invocation) -> tuple[str, str]:
    return "mute", use.place.session


@Command("mute", "Stop me answering in this thread unless I am mentioned", run_late=True, chooses=_muting)
async def mute(use: Invocation) -> Answer:
    """Use it when people go on talking among themselves. On Slack, mention me with `!memory mute` in the thread."""
    await _set_muted(use, True)
    return Answer(
        "In this thread I now answer only mentions and replies. Mention me with `!memory unmute` to undo this.",
        private=False,
    )


@Command("unmute", "Let me answer follow-ups in this thread again", run_late=True, chooses=_muting)
async def unmute(use: Invocation) -> Answer:
    """On Slack, mention me with `!memory unmute` in the thread."""
    await _set_muted(use, False)
    return Answer("In this thread I answer follow-ups again.", private=False)


async def _set_muted(use: Invocation, muted: bool) -> None:
    if not use.place.parent:
        raise InputError("only a thread can be muted; mention me there with `!memory mute` or `!memory unmute`")
    await use.core.store.sessions.mute(use.place, muted)
    # A later reading of missed messages must not apply this choice to earlier ones.
    await use.core.store.servers.mark_heard([use.place.server], use.core.clock())
