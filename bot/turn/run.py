"""A turn, step by step: from a stored request to one reply, or one notice of failure."""

from bot.concurrency.threads import off_loop
from bot.domain import notices
from bot.domain.messages import Author, Incoming, Said
from bot.domain.model_calls import Completion
from bot.domain.turns import SessionState, Turn
from bot.turn.context import Extras, OpenTurn, Shared
from bot.turn.generate import call_model, charging, check_sources, keep_reply
from bot.turn.question import build_prompt, read_question
from bot.turn.recovery import close, deliver, handling_outages, reply_or_notice, take_over


async def take_turn(turn: OpenTurn) -> Turn | None:
    """Returns the session's next turn. If it raises, a stored turn stays open and is taken again."""
    await take_over(turn)  # from a process that died, if that is where it comes from
    async with handling_outages(turn):
        text = await reply_or_notice(turn, _write_reply)
        await deliver(turn, text)
    return await close(turn)


async def answer_privately(shared: Shared, state: SessionState, asker: Author, text: str) -> str:
    """The same turn for a command: nothing is stored, and the answer or a notice is returned."""
    now = shared.core.clock()
    extras = Extras(unstored=Incoming(state.place, Said("", asker, text, now), True), private=True)
    turn = OpenTurn(shared, Turn(state, "", now, now, shared.process, None, None), extras)
    answer = await reply_or_notice(turn, _write_reply) or notices.FAULT
    return await off_loop(len(answer), turn.delivery.render, answer)


async def _write_reply(turn: OpenTurn) -> Completion:
    """One attempt. `reply_or_notice` makes another if a source is erased meanwhile, or the prompt is too long."""
    question = await read_question(turn)
    async with turn.shared.gate.enter(turn.place.server), turn.shared.in_flight.watching(turn.place.server) as watch:
        limit, private = turn.memory_limit, turn.extras.private
        prompt = await build_prompt(turn.core, turn.state, turn.policy, question, limit, private=private)
        await check_sources(turn, prompt.sources, watch)
        async with charging(turn, prompt) as usage:
            completion = await call_model(turn, prompt, usage)
            await keep_reply(turn, prompt, completion, usage)
    return completion
