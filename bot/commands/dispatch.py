"""Checks a call, runs its handler, and turns any failure into an answer."""

from dataclasses import replace

from bot.commands.invocation import Invocation
from bot.commands.missed import in_order
from bot.commands.parse import parse, scope_remark
from bot.commands.spec import command_of
from bot.concurrency.tasks import report
from bot.core import Core
from bot.domain import notices
from bot.domain.commands import Answer, Call, Rank
from bot.domain.errors import InputError, StorageError
from bot.forgetting.retention import expire_in
from bot.turn.context import Shared

_DATABASE_DOWN = "That did not work: my database is not working. Please try again later."


async def dispatch(core: Core, call: Call, shared: Shared | None = None) -> Answer | None:
    allowed = core.config.allows(call.place)
    if call.message_id and not allowed:
        return None
    if call.missed_at and not ((missed := command_of(call.words)) and missed.run_late):
        return None
    try:
        if call.message_id and not await core.store.log.first_sight(call.place, call.message_id):
            return None
        command, options = parse(call)
        if not allowed and not command.always_allowed:
            raise InputError("this bot's operator has not turned it on here")
        state = await core.store.turns.session_state(call.place)
        policy = core.policy(state.place, state.settings)
        rank = await core.staff.rank(call, policy)
        if rank < command.rank and not (command.open_if and command.open_if(call, options)):
            who = "an admin" if command.rank == Rank.ADMIN else "staff"
            what = "that button" if command.hidden else f"/{command.slash} {command.name}"
            raise InputError(f"only {who} can use {what}; nothing was changed")
        if call.check_only:
            use = Invocation(core, call, options, state, policy, shared, rank)
            return await command.fill(use) if command.fill else None
        if await expire_in(core, state):
            state = await core.store.turns.session_state(call.place)
        answer = await in_order(Invocation(core, call, options, state, policy, shared, rank), command)
        remark = scope_remark(call, command, options)
        return replace(answer, text=f"{answer.text}\n{remark}") if answer and remark else answer
    except InputError as error:
        return Answer(f"That did not work: {error}.")
    except Exception as error:
        report(f"A command in {call.place.session}", error)
        return Answer(_DATABASE_DOWN if isinstance(error, StorageError) else notices.FAULT)
