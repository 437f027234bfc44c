"""A turn, step by step: from a stored request to one reply, or one notice of failure."""

from functools import partial

from bot.concurrency.threads import off_loop
from bot.domain.messages import Author, Incoming, Said
from bot.domain.model_calls import Completion
from bot.domain.turns import SessionState, Turn
from bot.forgetting.retention import expire_in
from bot.turn.context import Extras, OpenTurn, Shared
from bot.turn.generate import call_model, charging, check_sources, keep_reply
from bot.turn.kinds import Kind
from bot.turn.lookups import look_up, with_tools
from bot.turn.recheck import recheck
from bot.turn.recovery import close, deliver, handling_outages, reply, reply_or_notice, take_over


async def take_turn(turn: OpenTurn) -> Turn | None:
    """Returns the session's next turn. If it raises, a stored turn stays open and is taken again."""
    await take_over(turn)  # from a process that died, if that is where it comes from
    async with handling_outages(turn):
        text = await reply_or_notice(turn, partial(_write_reply, Kind()))
        await deliver(turn, text)
    return await close(turn)


async def answer_privately(shared: Shared, state: SessionState, asker: Author, text: str, kind: Kind) -> str | None:
    """The same turn for a command: nothing is stored, and the answer or a notice is returned."""
    now = shared.core.clock()
    extras = Extras(unstored=Incoming(state.place, Said("", asker, text, now), True), private=True)
    turn = OpenTurn(shared, Turn(state, "", now, now, shared.process, None, None), extras)
    answer = await reply_or_notice(turn, partial(_write_reply, kind))
    return answer and await off_loop(len(answer), turn.delivery.render, answer)


async def write_unasked(turn: OpenTurn, kind: Kind) -> str | None:
    """The first half of a turn that nobody waits for. It raises, as nobody is owed a notice.

    Once the reply is `kept`, the turn is open like any other, and only its delivery is left.
    """
    text = await reply(turn, partial(_write_reply, kind))
    return text and await off_loop(len(text), turn.delivery.render, text)


async def _write_reply(kind: Kind, turn: OpenTurn) -> Completion:
    """One attempt. `reply` makes another if a source is erased meanwhile, or the prompt is too long."""
    await expire_in(
        turn.core, turn.state
    )  # This comes before the gate, so that a long erasure holds up no other server.
    turn.extras.is_wanted = kind.is_wanted
    make_prompt, first, server = await kind.prepare(turn), True, turn.place.server
    while True:
        async with turn.shared.gate.enter(server), turn.shared.in_flight.watching(server) as watch:
            prompt = with_tools(turn, await make_prompt()) if first and kind.looks_up else await make_prompt()
            await check_sources(turn, prompt.sources, watch)
            async with charging(turn, prompt, kind.purpose) as usage:
                completion = await call_model(turn, prompt, usage)
                if not (completion.calls and prompt.tools) or prompt.must_answer:
                    await recheck(turn, prompt.sources)
                    completion = await kind.review(turn, prompt, completion, usage)
                    await keep_reply(turn, prompt, completion, usage)
                    return completion
                usage.purpose = "look-up"
        # Outside the gate, so that other turns do not wait for a slow tool.
        await kind.show_looking(turn, completion)
        make_prompt, first = await look_up(turn, prompt, completion), False
