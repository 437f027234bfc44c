"""`set`, `unset`, and their shortcuts."""

from bot.commands.invocation import Handler, Invocation
from bot.commands.parse import keywords_taken
from bot.domain import notices
from bot.domain.commands import Answer, Button
from bot.domain.errors import InputError
from bot.domain.text.strings import counted, excerpt
from bot.forgetting import retention
from bot.settings.policy import SETTINGS, Policy, Setting

_PROSE = ("persona", "template")  # kept out of the audit log, which holds nobody's writing
_NEW_WORK = ("strategy", "tokens", "respond", "daily-tokens")


def shortcut(name: str) -> Handler:
    return lambda use: _change(use, SETTINGS[name], use.text("value"))


async def set_any(use: Invocation) -> Answer:
    return await _change(use, SETTINGS[use.text("setting")], use.text("value"))


async def unset(use: Invocation) -> Answer:
    return await _change(use, SETTINGS[use.text("setting")], None)


async def _change(use: Invocation, setting: Setting, value: str | None) -> Answer:
    core, place, name, scope = use.core, use.place, setting.name, use.text("scope", "server")
    channel = place.channel if scope == "channel" else ""
    if channel and setting.server_only:
        raise InputError(f"{name} is set for the whole server; leave out the scope")
    if value is not None:
        core.config.rules.check(place, setting, value)
    if name == "retention":  # a longer one must not bring back what the old one had already ended
        await retention.expire_server(core, place.server)
    if name == "retention" and not use.confirmed and (expiring := await _would_expire(use, channel, value)):
        words = f"unset retention {scope} confirm" if value is None else f"set retention {value} {scope} confirm"
        warning = f"That would erase {counted(expiring, 'stored message')} at once, for good. Nothing was changed."
        return Answer(f"{warning} To go ahead: `/memory {words}`", button=Button("Erase them", words))

    await apply(use, name, channel, value)
    settings = await core.store.policies.settings(place)
    here = core.policy(place, settings)
    chosen = here if channel else core.config.rules.policy(place, settings.server)
    announcement = await _follow_through(use, name, channel, chosen, here)
    where = "in this channel and its threads" if channel else "on this server"
    lines = [f"**{name}** is now {excerpt(chosen.spell(name), 300)} {where}.", _hint(name, here)]
    if here.spell(name) != chosen.spell(name):
        lines.append(f"This channel keeps its own value; `/memory unset {name} channel` removes that.")
    if name in _PROSE and value is not None:
        lines.append(_how_to_quote(use, name))
    return Answer(" ".join(filter(None, lines)), announcement=announcement)


async def apply(use: Invocation, name: str, channel: str, value: str | None) -> None:
    shown = f"({len(value or ''):,} characters)" if name in _PROSE else value
    entry = use.audit_entry(f"unset {name}" if value is None else f"set {name} {shown}", channel or use.place.server)
    await use.core.store.policies.change(use.place.server, channel, name, value, entry)


def _how_to_quote(use: Invocation, name: str) -> str:
    """A sentence may end in a keyword by chance."""
    if not (taken := keywords_taken(use.call, use.options)):
        return ""
    roles = {"scope": "the scope", "confirm": "a confirmation"}
    read = " and ".join(f"`{word}` as {roles[option]}" for option, word in taken.items())
    example = f'/memory set {name} "… {" ".join(taken.values())}"'
    advice = f"I took the final {read}. If that was part of the {name}, put all of the text in quotes: `{example}`."
    if use.text("scope") == "channel":  # or this channel's value would hide the corrected one
        advice += f" `/memory unset {name} channel` undoes this change."
    return advice


async def _would_expire(use: Invocation, channel: str, value: str | None) -> int:
    core, server = use.core, use.place.server
    chosen = {
        scope: old for scope, old in (await core.store.policies.values(server, "retention")).items() if scope != channel
    }
    chosen |= {} if value is None else {channel: value}
    selections = retention.expiring(core, server, await retention.pools_of(core, server), chosen)
    return sum([await core.store.eraser.count(selection) for selection in selections])


async def _follow_through(use: Invocation, name: str, channel: str, chosen: Policy, here: Policy) -> str:
    """Returns what everybody here must be told."""
    core, store, server = use.core, use.core.store, use.place.server
    if name == "retention":
        await retention.expire_server(core, server)
    elif name in _NEW_WORK:
        sessions = [place.session for place in await store.sessions.within(server, channel)]
        await store.jobs.wake(sessions, core.jobs_due(["vectors", "facts"]))
        await store.jobs.wake([use.place.session], core.jobs_due(["summary"]))
        await store.jobs.hurry(server, core.clock())
        core.work_due.set()
    elif name == "listen" and chosen.listen == "all":
        await store.sessions.require_listen_notice(server, channel)  # other channels get it when first overheard
        if here.listen == "all" and await store.sessions.mark_listen_notice(use.place):
            return notices.storing(True, use.place.channel in await store.backfills.learned(server))
    return ""


def _hint(name: str, policy: Policy) -> str:
    if name == "strategy":
        return "No history was lost."
    if name == "k" and policy.strategy != "window":
        return f"Only the window strategy uses k, and the strategy here is {policy.strategy}."
    if name == "template" and policy.format != "text":
        return "It takes effect with `/memory set format text`."
    return ""
