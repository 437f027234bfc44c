"""The three ways in which a command arrives: `/memory`, `@bot !memory`, and a button."""

import asyncio
import json
from collections.abc import Awaitable
from dataclasses import replace

from adapters.slack.answers import Delivery, Responder
from adapters.slack.api import DEAD_TOKEN, TRANSIENT, Api, Json, Refused
from adapters.slack.content import name_of
from adapters.slack.inbox import Inbox
from adapters.slack.messages import home
from adapters.slack.names import Names
from adapters.slack.places import place_at, thread_of
from adapters.slack.progress import Receipt
from adapters.slow_commands import SlowCommands
from bot.commands.spec import command_of, is_slow
from bot.domain.commands import SLASH_COMMANDS, Answer, Call, call_words
from bot.domain.errors import PlatformError
from bot.domain.messages import Author
from bot.domain.places import parse_session
from bot.domain.ports import Events

_COMMAND_WAIT_SECONDS = 1.0  # Later messages wait this long for a command such as `opt-out` to take effect.
_NOBODY = Author("", "")


class Commands:
    def __init__(self, api: Api, names: Names, inbox: Inbox, events: Events) -> None:
        self._api, self._names, self._inbox, self._events = api, names, inbox, events
        self._slow = SlowCommands()

    async def stop(self) -> None:
        """Ends the slow commands, which could take minutes. Their callers are told."""
        await self._slow.stop()

    async def from_slash(self, command: Json) -> None:
        me = await self._api.identify()
        words = await self._names.readable(command.get("text") or "", command["channel_id"], command["user_id"])
        slash = command.get("command", "").removeprefix("/")
        words = call_words(slash if slash in SLASH_COMMANDS else "memory", words)  # An operator may rename `/memory`.
        call = Call(place_at(me.team, command["channel_id"]), _NOBODY, False, words, with_threads=True)
        await self._run(command["user_id"], Delivery(self._api, call, Responder(command["response_url"])))

    async def from_message(self, channel: str, message: Json, raw: str) -> Awaitable[None] | None:
        return await self._run(message["user"], await self._typed(channel, message, raw))

    async def from_past(self, channel: str, message: Json, raw: str) -> None:
        """Raises if Slack cannot tell the caller's rights just now, so that the command is read again."""
        delivery = await self._typed(channel, message, raw)
        call = replace(delivery.call, caller=Author(message["user"], message["user"]), missed_at=float(message["ts"]))
        try:
            call = await self._with_caller(call, message["user"])
        except Refused as error:
            if error.code in TRANSIENT | DEAD_TOKEN:
                raise
        if answer := await self._events.command(call):
            self._inbox.spawn(replace(delivery, call=call).send(answer))

    async def _typed(self, channel: str, message: Json, raw: str) -> Delivery:
        me, thread = await self._api.identify(), thread_of(message)
        place, words = place_at(me.team, channel, thread), await self._names.readable(raw, channel, message["user"])
        call = Call(place, _NOBODY, False, words, with_threads=not thread, message_id=message["ts"])
        return Delivery(self._api, call, public_place=home(me, channel, message))

    async def from_button(self, press: Json) -> None:
        value = json.loads(press["actions"][0]["value"])
        call = Call(parse_session(value["session"]), _NOBODY, False, value["words"], with_threads=value["with_threads"])
        is_ephemeral = bool((press.get("container") or {}).get("is_ephemeral"))
        # Under a message that all can see, a response would land outside the thread.
        responder = Responder(press["response_url"], replaces=True) if is_ephemeral else None
        await self._run(press["user"]["id"], Delivery(self._api, call, responder))

    async def _run(self, user_id: str, delivery: Delivery) -> Awaitable[None] | None:
        """Returns an awaitable that finishes once the command has run, or a slow one has begun."""
        done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        try:
            call = await self._with_caller(delivery.call, user_id)
        except PlatformError as error:
            user = (await self._names.users([user_id])).get(user_id)
            call = replace(delivery.call, caller=Author(user_id, (user and user.name) or user_id))
            command = command_of(call.words)
            if command and command.rank:  # To say "you are no admin" might be untrue.
                refusal = Answer(f"I could not ask Slack whether you are an admin ({error}). Please try again.")
                self._inbox.spawn(replace(delivery, call=call).send(refusal))
                return None
        self._inbox.spawn(self._answer(replace(delivery, call=call), done))
        await asyncio.wait([done], timeout=_COMMAND_WAIT_SECONDS)
        return asyncio.shield(done)

    async def _with_caller(self, call: Call, user_id: str) -> Call:
        """Rights are never cached. An admin of another organisation in a shared channel is no admin here."""
        me = await self._api.identify()
        user = (await self._api.read("users.info", user=user_id, max_wait=5))["user"]
        is_admin = me.includes(user) and any(user.get(key) for key in ("is_admin", "is_owner", "is_primary_owner"))
        return replace(call, caller=Author(user_id, name_of(user) or user_id), is_admin=is_admin)

    async def _answer(self, delivery: Delivery, done: asyncio.Future[None]) -> None:
        async with Receipt(delivery) as progress:
            call = replace(delivery.call, progress=progress.show)
            if is_slow(call.words):
                done.set_result(None)  # It changes nothing that later messages depend on.
                answer = await self._slow.run(self._events.command(call))
            else:
                try:
                    answer = await self._events.command(call)
                finally:
                    done.set_result(None)
        if answer:
            await delivery.send(answer)
