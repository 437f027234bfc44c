"""`usage` and `audit`."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

from bot.commands.handlers.learn import list_channels
from bot.commands.handlers.notes import WRITTEN_BY
from bot.commands.invocation import Invocation
from bot.commands.spec import Command
from bot.domain.commands import Answer, Rank
from bot.domain.errors import InputError
from bot.domain.mentions import mentions_in
from bot.domain.places import Place
from bot.domain.records import AUTO_ANSWER, AUTO_ANSWER_UNPOSTED, STRANGERS, Spending
from bot.domain.text.strings import counted, plain
from bot.domain.transcript import day
from bot.settings.prices import Prices, spell_cost

_DAYS, _ROWS, _ENTRIES = 30, 15, 50


async def _names(use: Invocation, member_ids: set[str]) -> Callable[[str], str]:
    names = await use.core.store.members.names(use.place.server, member_ids)
    names.setdefault(use.call.caller.id, use.call.caller.name)
    return lambda member: plain(f"{names[member]} ({member})" if names.get(member, member) != member else member)


def _totals(rows: Sequence[Spending], prices: Prices) -> str:
    costs = [prices.cost_of(row) for row in rows]
    cost = None if None in costs else sum(cost or 0 for cost in costs)
    prompt, completion = sum(row.prompt_tokens for row in rows), sum(row.completion_tokens for row in rows)
    calls = counted(sum(row.calls for row in rows), "call")
    return f"{prompt + completion:,} tokens ({prompt:,} in, {completion:,} out), {calls}, cost {spell_cost(cost)}"


@Command("usage", "See tokens and cost by day, member and purpose", rank=Rank.ADMIN)
async def usage(use: Invocation) -> Answer:
    """A token is about three quarters of a word, and is what the model's provider charges for."""
    core, prices = use.core, use.core.config.prices
    account = core.account(use.place, use.state.settings)
    policy, now = account.policy, core.clock()
    rows = await core.store.ledger.spending(use.place.server, day(now - (_DAYS - 1) * 86_400, policy.timezone))
    budgets = []
    for limit in await account.limits():
        spent = core.meter.measure(await account.spent(limit), limit.budget)
        used = spell_cost(spent) if limit.budget.in_dollars else f"{spent:,.0f}"
        shared = ", shared by all servers and DMs that are not the operator's own" * (limit.payer == STRANGERS)
        budgets.append(f"Today's budget{shared}: {used} of {limit.budget} used.")
    if not rows:  # Others may have used up a shared budget all the same.
        return Answer("\n".join([f"This server has spent no tokens in the last {_DAYS} days.", *budgets]))
    name = await _names(use, {row.member for row in rows})
    lines = [f"**The last {_DAYS} days:** {_totals(rows, prices)}"]
    cached, written = sum(row.cached_tokens for row in rows), sum(row.cache_write_tokens for row in rows)
    if cached or written:
        lines.append(f"Of those in, {cached:,} were read from the provider's cache, and {written:,} written to it.")
    lines += budgets
    calls = [sum(row.calls for row in rows if row.purpose == one) for one in (AUTO_ANSWER, AUTO_ANSWER_UNPOSTED)]
    if any(calls):
        lines.append(f"Automatic answers: tried {counted(sum(calls), 'time')}, and posted {calls[0]:,}.")
    groupings: dict[str, Callable[[Spending], str]] = {
        f"By day ({plain(policy.timezone)})": lambda row: row.day,
        "By member": lambda row: name(row.member) if row.member else "background work",
        "By purpose": lambda row: row.purpose,
    }
    dearest_first = sorted(rows, key=lambda row: -row.prompt_tokens - row.completion_tokens)
    for heading, label in groupings.items():
        groups = defaultdict(list)
        for row in rows if heading.startswith("By day") else dearest_first:
            groups[label(row)].append(row)
        most = _DAYS if heading.startswith("By day") else _ROWS
        lines.append(f"**{heading}**")
        lines += [f"- {key}: {_totals(group, prices)}" for key, group in list(groups.items())[:most]]
        if rest := [row for group in list(groups.values())[most:] for row in group]:
            lines.append(f"- {len(groups) - most:,} more: {_totals(rest, prices)}")
    return Answer("\n".join(lines))


@Command("audit", "See who changed, pinned or erased what", rank=Rank.ADMIN)
async def audit(use: Invocation) -> Answer:
    """It lists the latest changes with who made them, and never holds anybody's words."""
    if not (entries := await use.core.store.ledger.audit_entries(use.place.server, _ENTRIES)):
        return Answer("Nobody has changed a setting, pinned a note, given an answer or erased anything on this server.")
    named = [entry.action.partition(WRITTEN_BY)[2] for entry in entries]
    mentioned = [one.id for entry in entries for one in mentions_in(entry.action).values()]
    name = await _names(use, {*named, *mentioned, *(entry.actor_id for entry in entries)})
    where, zone = await _places(use, [entry.target for entry in entries]), ZoneInfo(use.policy.timezone)
    lines = [f"**The last {counted(len(entries), 'change')}, newest first**"]
    for entry in entries:
        time = f"{datetime.fromtimestamp(entry.time, zone):%Y-%m-%d %H:%M %Z}"
        lines.append(f"- {time}, {name(entry.actor_id)}: {_action(entry.action, name)}, {where[entry.target]}")
    return Answer("\n".join(lines))


def _action(action: str, name: Callable[[str], str]) -> str:
    """An entry keeps ids, since a member's name may have to be erased."""
    if action.startswith("forget ") and (author := action.partition(WRITTEN_BY)[2]):
        return f"{plain(action.removesuffix(author))} member {name(author)}"
    shown = plain(action)
    for markup, one in mentions_in(action).items():
        shown = shown.replace(plain(markup), name(one.id) if one.kind == "member" else plain(str(one)))
    return shown


async def _places(use: Invocation, targets: list[str]) -> dict[str, str]:
    """A channel that the caller cannot read, or that is gone, goes by its id."""
    names, known = {}, await use.core.store.history.places(targets)
    with suppress(InputError):
        listing = await list_channels(use)
        names = {one.place.session: f"#{one.name}" for one in listing.channels if one.place.session in listing.readable}
    where = {}
    for place in (known.get(target, Place(target)) for target in targets):
        channel = "a DM" if place.is_dm else names.get(place.channel, place.channel)
        where[place.session] = f"in {'a thread of ' * bool(place.parent)}{plain(channel)}"
    return where | {use.place.server: "for the server"}
