"""`set`, `unset`, and their shortcuts."""

from collections import defaultdict

from bot.commands.invocation import Invocation, preview
from bot.commands.setting_hints import hint, how_to_quote, review_hint
from bot.commands.spec import CONFIRM, Command, Option
from bot.domain import notices
from bot.domain.commands import Answer, Options, Rank, to_paste
from bot.domain.errors import InputError
from bot.domain.mentions import Mention, read_mentions
from bot.domain.places import Place
from bot.domain.ports import PastReader
from bot.domain.text.strings import counted, excerpt
from bot.forgetting import retention
from bot.settings.parsers import timezones
from bot.settings.policy import PROSE, SETTINGS, STRATEGY_NAMES, Policy, Rules

_NEW_WORK = ("strategy", "tokens", "respond", "daily-tokens")
_SCOPE = Option("scope", "The server (default), or this channel", required=False, choices=("server", "channel"))
_SETTING = Option("setting", "Which setting", choices=tuple(SETTINGS))


def _suggest(rules: Rules, options: Options) -> list[str]:
    choices = {name: setting.kind.choices for name, setting in SETTINGS.items()}
    choices |= {"timezone": tuple(timezones().values()), "model": rules.models}
    typed = str(options.get("value", "")).strip().lower()
    return [value for value in choices.get(str(options.get("setting")), ()) if typed in value.lower()]


def _choice(use: Invocation, name: str = "") -> tuple[str, str]:
    """Returns the setting's name and its channel, which is empty for the whole server."""
    name = name or use.text("setting")
    scope = use.text("scope", "channel" if SETTINGS[name].channel_only else "server")
    return name, use.place.channel if scope == "channel" else ""


def _shortcut(name: str, meaning: str, value: Option) -> None:
    declare = Command(name, meaning, (value, _SCOPE), rank=Rank.ADMIN, chooses=lambda use: _choice(use, name))
    declare(lambda use: _change(use, *_choice(use, name), use.text("value")))


_shortcut("strategy", "Switch how I use my memory", Option("value", "The strategy", choices=STRATEGY_NAMES))
_shortcut("k", "Set how many exchanges `window` keeps", Option("value", SETTINGS["k"].kind.allowed, "integer"))
_shortcut("tokens", "Set how much memory an answer uses", Option("value", SETTINGS["tokens"].kind.allowed, "integer"))
_VALUE = Option("value", "The new value", suggest=_suggest)


@Command(
    "set", "Change a setting", (_SETTING, _VALUE, _SCOPE, CONFIRM), rank=Rank.ADMIN, run_late=True, chooses=_choice
)
async def set_any(use: Invocation) -> Answer:
    """A channel's value beats the server's, and its threads follow it. `/memory help NAME` explains a setting."""
    return await _change(use, *_choice(use), use.text("value"))


@Command("unset", "Reset a setting", (_SETTING, _SCOPE, CONFIRM), rank=Rank.ADMIN, run_late=True, chooses=_choice)
async def unset(use: Invocation) -> Answer:
    """A channel goes back to the server's value, and the server to the default."""
    return await _change(use, *_choice(use), None)


async def _change(use: Invocation, name: str, channel: str, value: str | None) -> Answer:
    core, place, setting, scope = use.core, use.place, SETTINGS[name], "channel" if channel else "server"
    if channel and setting.server_only:
        raise InputError(f"{name} is set for the whole server; leave out the scope")
    if not channel and setting.channel_only:
        raise InputError(f"{name} is set for one channel; run this there, with the scope channel")
    if value is not None and setting.kind.mentions and value.lower() != "none":
        mentions = read_mentions(value, setting.kind.mentions, use.call.mentions)
        if Mention("role", place.server.partition(":")[2]) in mentions:  # This is Discord's role for everyone.
            raise InputError("that role stands for everybody; mention a member or another role instead")
        value = " ".join(one.markup for one in mentions) or value
    if value is not None:
        core.config.rules.check(place, setting, value)
        core.config.check_priced(setting.kind.parse(name, value))
    if name == "digest" and value not in (None, "off") and await _in_forum(use):
        raise InputError("a forum holds only posts, so it can have no digest; set one in a text channel")
    if name == "retention":  # A longer retention must not bring back what the old one had already ended.
        await retention.expire_server(core, place.server)
    if name == "retention" and not use.confirmed and (expiring := await _would_expire(use, channel, value)):
        words = f"unset retention {scope} confirm" if value is None else f"set retention {value} {scope} confirm"
        warning = f"That would erase {counted(expiring, 'stored message')} at once, for good. Nothing was changed."
        return preview(warning, "Erase them", words)

    if name in ("digest", "timezone"):  # A time that has already passed today is no missed digest.
        for one in [place.channel] if name == "digest" else await core.store.settings.values(place.server, "digest"):
            await core.store.digests.mark_done(Place(one), core.clock())
    await apply(use, name, channel, value)
    settings = await core.store.settings.at(place)
    here = core.policy(place, settings)
    chosen = here if channel else core.config.rules.policy(place, settings.server)
    announcement = await _follow_through(use, name, channel, chosen, here)
    spelt = excerpt(await use.spell(name, chosen), 300)
    where = "in this channel and its threads" if channel else "for this server"
    if name == "auto-answer" and chosen.auto_answer == "review":
        spelt = "under review"
    lines = [f"{setting.subject or f'**{name}** is now'} {spelt} {where}.", hint(use, name, here)]
    if name in ("auto-answer", "staff-channel") and "review" in (chosen.auto_answer, here.auto_answer):
        lines.append(await review_hint(use, here))
    if here.spell(name) != chosen.spell(name):
        unset = to_paste(place, f"/memory unset setting:{name} scope:channel")
        lines.append(f"This channel keeps its own value; {unset} removes that.")
    if name in PROSE and value is not None:
        lines.append(how_to_quote(use, name))
    return Answer(" ".join(filter(None, lines)), announcement=announcement)


async def apply(use: Invocation, name: str, channel: str, value: str | None) -> None:
    shown = f"({len(value or ''):,} characters)" if name in PROSE else value  # The audit log holds nobody's writing.
    entry = use.audit_entry(f"unset {name}" if value is None else f"set {name} {shown}", channel or use.place.server)
    await use.core.store.settings.change(use.place.server, channel, name, value, entry)


async def _in_forum(use: Invocation) -> bool:
    platform = use.core.platforms.get(use.place.platform)
    if not (use.place.parent and platform and isinstance(platform.reader, PastReader)):
        return False
    channels = await platform.reader.channels(use.place.server)
    return any(channel.forum and channel.place.session == use.place.channel for channel in channels)


async def _would_expire(use: Invocation, channel: str, value: str | None) -> int:
    core, server = use.core, use.place.server
    chosen = {
        scope: old for scope, old in (await core.store.settings.values(server, "retention")).items() if scope != channel
    }
    chosen |= {} if value is None else {channel: value}
    selections = retention.expiring(core, server, await core.store.history.pools(server), chosen)
    return sum([await core.store.eraser.count(selection) for selection in selections])


async def _wake_derivations(use: Invocation, channel: str) -> None:
    """A server may have thousands of threads, so only the jobs that a channel's strategy has a use for are woken."""
    core, by_channel = use.core, defaultdict[str, list[Place]](list)
    for place in await core.store.sessions.within(use.place.server, channel):
        by_channel[place.channel].append(place)
    kinds = {name: core.derivations(await core.policy_at(Place(name))) for name in by_channel}
    for kind in ("vectors", "facts"):
        places = [place for name in kinds if kind in kinds[name] for place in by_channel[name]]
        await core.store.jobs.wake_places(places, core.jobs_due([kind]))


async def _follow_through(use: Invocation, name: str, channel: str, chosen: Policy, here: Policy) -> str:
    """Returns what everybody here must be told."""
    core, store, server = use.core, use.core.store, use.place.server
    if name == "retention":
        await retention.expire_server(core, server)
    elif name in _NEW_WORK:
        await _wake_derivations(use, channel)
        await store.jobs.wake([use.place.session], core.jobs_due(["summary"]))
        await store.jobs.hurry(server, core.clock())
        core.work_due.set()
    elif name == "listen" and chosen.listen == "all":
        await store.sessions.require_listen_notice(server, channel)  # Other channels are told at their next message.
        if here.listen == "all" and await store.sessions.mark_listen_notice(use.place):
            return notices.storing(True, use.place.channel in await store.backfills.learned(server))
    return ""
