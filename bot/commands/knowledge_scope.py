"""Who may be shown an official answer or a source of documents, and how a command says so."""

from bot.commands.invocation import Invocation
from bot.commands.spec import Option
from bot.domain.errors import InputError
from bot.memory.reach import hides_past

SCOPE = Option("scope", "Who may be shown it (default: server)", required=False, choices=("server", "channel"))


def chosen_owner(use: Invocation) -> str:
    if use.text("scope", "server") == "server":
        return use.place.server
    if not use.policy.respond:
        raise InputError("I am turned off in this channel, so I store nothing for it")
    return use.place.pool


def readers(use: Invocation, owner: str) -> str:
    place, for_server = use.place, owner == use.place.server
    if place.is_own_server or (place.is_dm and not for_server):
        return "It can be shown only in this conversation."
    if for_server:
        shared = ", except in channels shared with another organisation" if place.kind.shares_channels else ""
        return f"Anybody on this server can now be shown it{shared}."
    if hides_past(use.core.platforms, place):
        return "It is for this channel, but is not shown while somebody here lacks Read Message History."
    if place.private:
        return "It can be shown only in this private thread."
    return "It can be shown in this channel, and in others whose readers can all read this one."


def scope_of(use: Invocation, owner: str) -> str:
    here = {use.place.pool: ", for this thread", use.place.channel: ", for this channel", use.place.server: ""}
    return here.get(owner, ", from another channel")
