"""`catch-up`."""

import asyncio
from dataclasses import replace

from bot.commands.catch_up_request import read_request
from bot.commands.invocation import Invocation
from bot.commands.member_catch_up import MemberCatchUp, is_thread, when
from bot.concurrency.tasks import Tasks
from bot.domain import limits
from bot.domain.audience import Filter
from bot.domain.commands import Answer, Button
from bot.domain.text.strings import counted
from bot.forgetting.open_reader import open_reader
from bot.memory.api import Reader
from bot.memory.catch_up.plan import make_plan
from bot.memory.catch_up.prompt import member_task
from bot.memory.catch_up.read import affordable
from bot.turn.catch_up import CatchUp, note_taker

_DAY = 86_400
_PROGRESS_SECONDS = 3
_BUTTON_CHARACTERS = 60


async def catch_up(use: Invocation) -> Answer:
    use.require_respond()
    text, _, last_word = use.text("text").rpartition(" ")
    if last_word.lower() == "confirm":  # On Discord, the words that `_ask_first` suggests may all arrive in `text`.
        use = replace(use, options={**use.options, "text": text, "confirm": True})
    core, caller, timezone = use.core, use.call.caller, use.policy.timezone
    reader = await open_reader(core, use.state, use.policy, caller.id, private=True)
    reader, only, caveat = read_request(use, reader)
    if not only and is_thread(use, reader.reach):
        only = Filter()
    elif not only:
        last = await core.store.history.written_by(reader.reach, caller.id, 1)
        away = core.clock() - max(last.values(), default=0)
        only = Filter(since=core.clock() - min(max(away, _DAY), 7 * _DAY))
    task = member_task(await core.store.turns.speaker(use.place.server, caller), when(only, timezone) or "in a thread")
    with core.heavy.sharing(use.place.session) as shared:
        kind, tasks = MemberCatchUp(use, reader, only, shared), Tasks()
        if not use.confirmed and (question := await _ask_first(use, reader, only, kind.scope())):
            return question
        tasks.spawn("Showing progress", _show_progress(use, kind))
        try:
            async with kind:
                answer = await use.consult(task, kind)
        finally:
            await tasks.stop()
    if answer is None:
        read = kind.period.read if kind.period else 0
        found = f"I found nothing worth telling in the {counted(read, 'message')}" if read else "I hold no messages"
        answer = "\n".join([f"{found} {kind.scope()}.", *await kind.gaps()])
    return Answer(f"{answer}\n{caveat}".strip())


async def _ask_first(use: Invocation, reader: Reader, only: Filter, scope: str) -> Answer | None:
    """Tells the size of a catch-up that would cost much, or over half of what the member may still spend."""
    taker = note_taker(use.core, use.state, "catch-up", use.call.caller.id)
    plan, left = await make_plan(reader, only, taker), await taker.left()
    costly = left is not None and plan.new_tokens > max(left // 2, limits.CATCH_UP_MESSAGE_TOKENS)
    if not (costly or plan.new_tokens > limits.LARGE_CATCH_UP_TOKENS):
        return None
    messages = f"{'the newest ' * bool(plan.limit)}{counted(plan.messages, 'message')}"
    lines = [f"That would read {messages} {scope}, and send about {round(plan.new_tokens, -2):,} tokens to the model."]
    if left is not None:
        short = ", so I would read only the newest part" * (plan.new_tokens > await affordable(taker))
        lines.append(f"You may still use {left:,} tokens today{short}.")
    words = " ".join(["catch-up", *use.text("text").replace("`", "").split(), "confirm"])
    lines.append(f"Name a shorter period or fewer channels or, to go ahead: `/memory {words}`")
    return Answer(" ".join(lines), button=Button("Catch up", words) if len(words) <= _BUTTON_CHARACTERS else None)


async def _show_progress(use: Invocation, kind: CatchUp) -> None:
    while use.call.progress:
        await asyncio.sleep(_PROGRESS_SECONDS)
        read, total = kind.progress.read, kind.progress.total
        doing = (
            "Writing it up." if 0 < total == read else f"I have read {read:,} of {total:,} messages." if total else ""
        )
        await use.call.progress(f"Catching up. {'Another catch-up comes first.' if kind.is_waiting else doing}".strip())
