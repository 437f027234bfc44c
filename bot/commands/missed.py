"""Gives a command that was typed while the bot was away the effect that it would have had then.

Such commands are found newest first, and perhaps after later messages were stored.
"""

from bot.commands.invocation import Invocation
from bot.commands.spec import DECLARED, Command
from bot.domain.commands import Answer
from bot.domain.errors import InputError
from bot.domain.records import Selection
from bot.forgetting.erase import erase


async def in_order(use: Invocation, declared: Command) -> Answer | None:
    """Runs any command, missed or not. Returns None if it is put off until the gap's messages are stored."""
    store, server, missed = use.core.store, use.place.server, use.call.missed_at
    command, choice = declared.words, declared.chooses and declared.chooses(use)
    if choice and missed and (later := await store.backfills.chosen_at(server, *choice)) > missed:
        if command == "opt-out":  # It held until the later command.
            await store.backfills.silence(server, use.call.caller.id, later)
            await _erase_stored_since(use, command, later)
        return Answer(f"I was away when you wrote `{command}`, and a later command has taken its place.")
    try:
        answer = await DECLARED[command][1](use)
    except InputError:
        if command == "forget" and missed and await store.backfills.put_off(use.place, use.call.message_id or ""):
            return None
        raise
    is_preview = not use.confirmed if command == "learn" else answer.button is not None
    if choice and not is_preview:
        await store.backfills.record_choice(server, *choice, use.time)
        if missed and (command == "opt-out" or choice[0] in ("respond", "listen")):
            await _erase_stored_since(use, command, float("inf"))
    return answer


async def _erase_stored_since(use: Invocation, command: str, until: float) -> None:
    """Erases the messages since the command that it would have kept out."""
    core, server = use.core, use.place.server
    for place, messages in (await core.store.backfills.stored_between(server, use.time, until)).items():
        if command == "opt-out":
            ids = [message_id for message_id, author, _ in messages if author == use.call.caller.id]
        else:
            policy = core.policy(place, await core.store.settings.at(place))
            ids = [
                message_id
                for message_id, _, origin in messages
                if not policy.respond or (policy.listen != "all" and origin != "addressed")
            ]
        if ids:
            await erase(core, Selection(server, sessions=(place.session,), external_ids=tuple(ids)), thorough=True)
