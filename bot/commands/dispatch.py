"""Checks a call, runs its handler, and turns any failure into an answer."""

from bot.commands.handlers import (
    catch_up,
    explain,
    facts,
    help,
    learn,
    ledger,
    notes,
    overview,
    rights,
    search,
    settings,
    wipe,
)
from bot.commands.invocation import Handler, Invocation
from bot.commands.missed import in_order
from bot.commands.parse import parse
from bot.commands.spec import Command
from bot.concurrency.tasks import report
from bot.core import Core
from bot.domain import notices
from bot.domain.commands import Answer, Call, Options
from bot.domain.errors import InputError, StorageError
from bot.forgetting.retention import expire_in
from bot.turn.context import Shared

HANDLERS: dict[str, Handler] = {
    "show": overview.show,
    "help": help.explain,
    "why": explain.why,
    "search": search.search,
    "ask": search.ask,
    "catch-up": catch_up.catch_up,
    "prompt": explain.prompt,
    "facts": facts.facts,
    "remember": notes.remember,
    "forget": notes.forget,
    "export": rights.export,
    "forget-me": rights.forget_me,
    "opt-out": rights.opt_out,
    "opt-in": rights.opt_in,
    "mute": rights.mute,
    "unmute": rights.unmute,
    "strategy": settings.shortcut("strategy"),
    "k": settings.shortcut("k"),
    "tokens": settings.shortcut("tokens"),
    "set": settings.set_any,
    "unset": settings.unset,
    "learn": learn.learn,
    "wipe": wipe.wipe,
    "usage": ledger.usage,
    "audit": ledger.audit,
}
# A member can always see and take back their data, even where the operator has since shut the bot out.
_RIGHTS = ("export", "forget", "forget-me", "opt-out")


async def dispatch(core: Core, call: Call, shared: Shared | None = None) -> Answer | None:
    allowed = core.config.allows(call.place)
    if call.message_id and not allowed:
        return None
    try:
        if call.message_id and not await core.store.log.first_sight(call.place, call.message_id):
            return None
        command, options = parse(call)
        if not allowed and command.name not in _RIGHTS:
            raise InputError("this bot's operator has not turned it on here")
        if command.admin and not _may_administer(call, command, options):
            raise InputError(f"only an admin can use /memory {command.name}; nothing was changed")
        state = await core.store.turns.session_state(call.place)
        if await expire_in(core, state):
            state = await core.store.turns.session_state(call.place)
        use = Invocation(core, call, options, state, core.policy(state.place, state.settings), shared)
        return await in_order(use, command.name, HANDLERS[command.name])
    except InputError as error:
        return Answer(f"That did not work: {error}.")
    except Exception as error:
        report(f"A command in {call.place.session}", error)
        down = isinstance(error, StorageError)
        return Answer(
            "That did not work: my database is not working. Please try again later." if down else notices.FAULT
        )


def _may_administer(call: Call, command: Command, options: Options) -> bool:
    return call.is_admin or (command.name == "wipe" and call.place.is_dm and options.get("scope") != "server")
