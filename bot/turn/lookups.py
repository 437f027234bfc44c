"""Offers the model its tools, and runs those that it calls, within the context window."""

from dataclasses import replace

from bot.concurrency.threads import off_loop
from bot.domain import limits
from bot.domain.errors import InputError
from bot.domain.model_calls import ChatMessage, Completion, Step, ToolCall
from bot.domain.ports import ToolModel
from bot.domain.transcript import MESSAGE_OVERHEAD, clipped
from bot.memory.api import Reader
from bot.memory.prompt.build import prompt_room
from bot.memory.prompt.layout import LOOK_FIRST, Prompt
from bot.memory.tools import definitions
from bot.memory.tools.results import LEAST_TOKENS
from bot.memory.tools.toolbox import Toolbox
from bot.turn.catch_up import point_taker
from bot.turn.context import OpenTurn
from bot.turn.kinds import MakePrompt
from bot.turn.recheck import recheck, reopen_reader, watching

_CALL_OVERHEAD = 5 * MESSAGE_OVERHEAD  # The ids and markers of a call and its result take so many tokens.


def with_tools(turn: OpenTurn, prompt: Prompt) -> Prompt:
    """Adds the tools and the advice on when to use them, unless look-ups are off or there is no room for a result."""
    policy, model = turn.policy, turn.core.model
    if not (policy.lookups and policy.strategy == "hybrid" and policy.tokens >= LEAST_TOKENS):
        return prompt
    system, *rest = prompt.messages
    messages = (ChatMessage("system", f"{system.content} {LOOK_FIRST}"), *rest)
    parts = {"persona": prompt.parts["persona"] + turn.core.count(f" {LOOK_FIRST}"), "tools": definitions.TOKENS}
    offering = replace(prompt, messages=messages, tools=definitions.TOOLS, parts=prompt.parts | parts)
    takes_tools = isinstance(model, ToolModel) and model.takes_tools(policy.model)
    return offering if takes_tools and _room(turn, offering) >= 2 * LEAST_TOKENS else prompt


async def look_up(turn: OpenTurn, prompt: Prompt, completion: Completion) -> MakePrompt:
    """Runs the calls. What it returns gives the next step's prompt, once the turn has waited for the model."""
    following = await _with_results(turn, await reopen_reader(turn, prompt.sources), prompt, completion)

    async def make_prompt() -> Prompt:
        await recheck(turn, following.sources)  # A slow tool may have outlasted a permission.
        return following

    return make_prompt


async def _with_results(turn: OpenTurn, reader: Reader, prompt: Prompt, completion: Completion) -> Prompt:
    core, policy, asker = turn.core, turn.policy, prompt.question.author_id
    calls = tuple(map(_bounded, completion.calls[: limits.LOOKUP_CALLS]))
    said = "".join([completion.text, completion.reasoning or "", *map(str, calls)])
    spent = await off_loop(len(said), core.count, said) + _CALL_OVERHEAD * len(calls)
    room = _room(turn, prompt) - spent
    if not (calls := calls[: max(room, 0) // LEAST_TOKENS]):
        return replace(prompt, must_answer=True)
    seconds = limits.LOOKUP_SECONDS / max(sum(call.name == "catch_up" for call in calls), 1)
    taker = replace(
        point_taker(core, turn.state, "catch-up", asker), seconds=seconds, check=watching(turn, reader.reach)
    )
    toolbox, results = Toolbox([reader], prompt.sources, {turn.place.server: taker}, core.config.rules), list[str]()
    for call in calls:
        tokens = min(policy.tokens, room // (len(calls) - len(results)))
        try:
            results.append(await toolbox.call(call.name, call.arguments, tokens))
        except InputError as error:
            results.append(clipped(f"Error: {' '.join(str(error).split())}", tokens, core.count))
        size = await off_loop(len(results[-1]), core.count, results[-1])
        room, spent = room - size, spent + size
    steps = (*prompt.steps, Step(calls, tuple(results), completion.text, completion.reasoning))
    parts = prompt.parts | {"look-ups": prompt.parts.get("look-ups", 0) + spent}
    return replace(
        prompt, steps=steps, parts=parts, must_answer=len(steps) >= policy.lookups or room < 2 * LEAST_TOKENS
    )


def _room(turn: OpenTurn, prompt: Prompt) -> int:
    room = prompt_room(turn.core.model.context_window(turn.policy.model)) - prompt.tokens
    return room if turn.memory_limit is None else min(room, turn.memory_limit - prompt.memory_tokens)


def _bounded(call: ToolCall) -> ToolCall:
    """Arguments that are cut off are broken, and the model is told so."""
    return replace(call, name=call.name[:64] or "unnamed", arguments=call.arguments[: definitions.LONGEST_ARGUMENTS])
