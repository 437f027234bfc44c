"""A turn, step by step: from a question to one reply, or one notice of failure."""

from bot.domain import notices
from bot.domain.errors import ModelError, StaleError, StorageError
from bot.domain.messages import Author
from bot.domain.turns import SessionState
from bot.forgetting.retention import expire_in
from bot.turn.context import OpenTurn, Shared, TakenOverError
from bot.turn.generate import ShortenedError, call_model
from bot.turn.kinds import Kind, NothingToSayError
from bot.turn.lookups import look_up, with_tools
from bot.turn.origins import PrivateAnswer
from bot.turn.recheck import recheck
from bot.turn.recovery import earlier_reply

_ATTEMPTS = 6  # Edits and deletes may change the prompt this often before the turn gives up.


async def run_turn(turn: OpenTurn, kind: Kind) -> str | None:
    try:
        text = await turn.origin.begin(turn) or await _answer(turn, kind)
        turn.origin.count(turn, "answered" if text else "withdrawn")
    except (StorageError, TakenOverError):
        raise
    except Exception as error:
        text = turn.origin.fail(turn, error)
        if isinstance(error, ModelError):
            await turn.core.account(turn.place, turn.state.settings).count_failed_reply()
    return await turn.origin.deliver(turn, text)


async def _answer(turn: OpenTurn, kind: Kind) -> str | None:
    """Returns None if the question has been erased, or no reply is wanted any more."""
    attempts = 0
    while attempts < _ATTEMPTS:
        try:
            if turn.reply:
                return await earlier_reply(turn, turn.reply)
            return await _write_reply(turn, kind) if turn.request and turn.policy.respond else None
        except NothingToSayError:
            return None
        except ShortenedError:
            continue
        except StaleError:
            attempts += 1
            turn.origin.show_draft(turn, "")
            await turn.origin.reload(turn)
    return notices.KEPT_CHANGING


async def _write_reply(turn: OpenTurn, kind: Kind) -> str:
    origin, server = turn.origin, turn.place.server
    await expire_in(turn.core, turn.state)  # Outside the gate, a long erasure holds up no other server.
    make_prompt, first = await kind.prepare(turn), True
    while True:
        async with turn.shared.gate.enter(server), turn.shared.in_flight.watching(server) as watch:
            prompt = with_tools(turn, await make_prompt()) if first and kind.looks_up else await make_prompt()
            watch.depend_on(prompt.sources.ids, turn.place.session if prompt.sources.summarised else "")
            # The turn may have waited for long. Another process's ignore is found by the recheck before the post.
            if turn.core.last_ignore.get(server, float("-inf")) > turn.state.read_at:
                raise StaleError
            await origin.check(turn, prompt.sources)
            account = turn.core.account(turn.place, turn.state.settings, prompt.question.author_id)
            async with account.spending(kind.purpose, turn.policy.model, prompt.tokens) as usage:
                completion = await call_model(turn, prompt, usage)
                if not (completion.calls and prompt.tools) or prompt.must_answer:
                    await recheck(turn, prompt.sources)
                    completion = await kind.review(turn, prompt, completion, usage)
                    await origin.keep(turn, prompt, completion, usage)
                    return completion.text + notices.TRUNCATED * completion.truncated
                usage.purpose = "look-up"
        # Tools run outside the gate, so that other turns do not wait for a slow one.
        await kind.show_looking(turn, completion)
        make_prompt, first = await look_up(turn, prompt, completion), False


async def answer_privately(shared: Shared, state: SessionState, asker: Author, text: str, kind: Kind) -> str | None:
    """Returns a command's answer or a notice, and stores nothing."""
    return await run_turn(OpenTurn(shared, state.place, PrivateAnswer(asker, text)), kind)
