"""`catch-up`."""

import asyncio
from dataclasses import replace

from bot.commands.handlers.search import channels_named
from bot.commands.invocation import Invocation, preview
from bot.commands.member_catch_up import MemberCatchUp, is_thread, when, within
from bot.commands.spec import GO_AHEAD, Command, Option
from bot.concurrency.tasks import Tasks
from bot.domain import limits
from bot.domain.audience import Filter
from bot.domain.commands import Answer
from bot.domain.errors import InputError
from bot.domain.text.strings import counted
from bot.forgetting.open_reader import open_reader
from bot.memory.api import Reader
from bot.memory.catch_up.plan import make_plan
from bot.memory.catch_up.prompt import member_task
from bot.memory.catch_up.read import affordable
from bot.memory.periods import period
from bot.memory.pointers import spellings
from bot.turn.catch_up import CatchUp, point_taker

_DAY = 86_400
_PROGRESS_SECONDS = 3
_EVERYWHERE = ("everywhere", "all", "server")
_NARROW = "I read other channels only once an admin runs `/memory learn server`"
_JOINING = ("in", "on", "and", "here")
_WHAT = Option("text", "Channels, a period or both: 7d, #general since Monday, everywhere 2d", required=False)


@Command("catch-up", "Get a private summary of what you missed", (_WHAT, GO_AHEAD), common=True, slow=True)
async def catch_up(use: Invocation) -> Answer:
    """I read every message of the period, and tell only you what concerns you, what was decided and what is open.

    With no text, that is this whole thread, or this channel since you last wrote here: one to seven days.
    """
    use.require_respond()
    text, _, last_word = use.text("text").rpartition(" ")
    if last_word.lower() == "confirm":  # On Discord, the words that `_ask_first` suggests may all arrive in `text`.
        use = replace(use, options={**use.options, "text": text, "confirm": True})
    core, caller, timezone = use.core, use.call.caller, use.policy.timezone
    reader = await open_reader(core, use.state, use.policy, caller.id, private=True)
    reader, only, caveat = _read_text(use, reader)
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
        found = (
            f"I found nothing worth telling in the {counted(read, 'message')}" if read else "I have no messages stored"
        )
        answer = "\n".join([f"{found} {kind.scope()}.", *await kind.gaps()])
    return Answer(f"{answer}\n{caveat}".strip())


async def _ask_first(use: Invocation, reader: Reader, only: Filter, scope: str) -> Answer | None:
    """Tells the size of a catch-up that would cost much, or over half of what the member may still spend."""
    taker = point_taker(use.core, use.state, "catch-up", use.call.caller.id)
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
    return preview(" ".join([*lines, "You can name a shorter period or fewer channels."]), "Catch up", words, "primary")


async def _show_progress(use: Invocation, kind: CatchUp) -> None:
    while use.call.progress:
        await asyncio.sleep(_PROGRESS_SECONDS)
        read, total = kind.progress.read, kind.progress.total
        doing = "Writing it up." if 0 < total == read else f"I have read {read:,} of {total:,} messages." * bool(total)
        await use.call.progress(f"Catching up. {'Another catch-up comes first.' if kind.is_waiting else doing}".strip())


def _read_text(use: Invocation, reader: Reader) -> tuple[Reader, Filter | None, str]:
    """Returns a reader of the channels that are named, the period if one is, and what cannot be done as asked."""
    place, reach, everywhere = use.place, reader.reach, False
    known, channels, rest = {one for name in reach.names.values() for one in spellings(name)}, set[str](), list[str]()
    for word in use.text("text")[: limits.NOTE_CHARACTERS].replace(",#", ", #").split():
        bare = word.removeprefix("in:").rstrip(",").casefold()
        if bare in _EVERYWHERE:
            everywhere = True
        elif bare.startswith("#") or (bare in known and not (rest or _is_period(use, bare))):
            channels |= channels_named(reader, bare.lstrip("#"), "" if use.policy.reach == "server" else f"; {_NARROW}")
        elif bare not in _JOINING or (bare == "and" and rest):
            rest.append(word)
    only = period(" ".join(rest).removesuffix(" and"), use.core.clock(), use.policy.timezone) if rest else None
    if channels:
        reach = within(reach, channels)
    elif not everywhere:
        reach = within(reach, [place.pool], place.session if place.parent else "")
    return replace(reader, reach=reach), only, f"{_NARROW}." if everywhere and use.policy.reach != "server" else ""


def _is_period(use: Invocation, word: str) -> bool:
    try:
        return bool(period(word, use.core.clock(), use.policy.timezone))
    except InputError:
        return False
