"""The ways in which a command arrives: `/memory`, `@bot !memory`, a button, a message's menu, and a form."""

import asyncio
import json
from collections.abc import Awaitable
from dataclasses import replace

from adapters.forms import NOT_A_REPLY, check, form_fields, is_refusal
from adapters.slack import files, forms, markup
from adapters.slack.answers import Delivery, Responder
from adapters.slack.api import DEAD_TOKEN, TRANSIENT, Api, Json, Refused
from adapters.slack.content import name_of, visible_files
from adapters.slack.inbox import Inbox
from adapters.slack.messages import home
from adapters.slack.names import Names
from adapters.slack.places import channel_id, place_at, thread_of
from adapters.slack.progress import Receipt
from adapters.slack.refusals import add_scope
from adapters.slow_commands import SlowCommands
from bot.commands.spec import Command, command_of, is_slow, split_words
from bot.domain.audience import Membership
from bot.domain.commands import SLASH_COMMANDS, Answer, Call, call_words
from bot.domain.errors import PlatformError
from bot.domain.links import permalink
from bot.domain.messages import Author
from bot.domain.places import Place, parse_session
from bot.domain.ports import Events

_COMMAND_WAIT_SECONDS = 1.0  # Later messages wait this long for a command such as `opt-out` to take effect.
_RIGHTS_SECONDS = 0.5  # With the core's check, this leaves a second to open a form.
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
        slash = command.get("command", "").removeprefix("/")
        if slash not in SLASH_COMMANDS:  # An operator may rename a command whose name another app has.
            slash = next((name for name in SLASH_COMMANDS if name in slash), "memory")
        place, raw = place_at(me.team, command["channel_id"]), call_words(slash, command.get("text") or "")
        call = await self._written(place, raw, command["user_id"])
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
        me = await self._api.identify()
        call = await self._written(place_at(me.team, channel, thread_of(message)), raw, message["user"])
        attached = [await files.attachment(self._api, dict(file), look_up=False) for file in visible_files(message)]
        call = replace(call, message_id=message["ts"], attachments=tuple(attached))
        return Delivery(self._api, call, public_place=home(me, channel, message))

    async def _written(self, place: Place, raw: str, user_id: str) -> Call:
        names = await self._names.in_command(raw, channel_id(place.session), user_id)
        read = markup.as_markdown if split_words(raw)[0] == "knowledge" else markup.readable
        words, mentions = read(raw, *names), markup.mentions(raw, *names)
        return Call(place, _NOBODY, False, words, with_threads=not place.parent, mentions=mentions)

    async def from_button(self, press: Json) -> Awaitable[None] | None:
        state, user_id = json.loads(press["actions"][0]["value"]), press["user"]["id"]
        caller, container = Author(user_id, user_id), press["container"]
        if "session" in state:  # The button is on the answer to a command.
            call = Call(parse_session(state["session"]), caller, False, state["words"], None, state["with_threads"])
        else:
            place = place_at((await self._api.identify()).team, press["channel"]["id"], thread_of(press["message"]))
            call = Call(place, caller, False, state["words"], pressed=container["message_ts"])
        if state.get("form") and (command := command_of(call.words)):
            await self._ask(press["trigger_id"], command, call, is_own=True)
            return None
        # Under a message that all can see, a response would land outside the thread.
        responder = Responder(press["response_url"], replaces=True) if container.get("is_ephemeral") else None
        return await self._run(user_id, Delivery(self._api, call, responder))

    async def from_shortcut(self, shortcut: Json) -> None:
        """A shortcut's id is its command's words."""
        me, message, user_id = await self._api.identify(), shortcut["message"], shortcut["user"]["id"]
        place = place_at(me.team, shortcut["channel"]["id"], thread_of(message))
        options = {"link": permalink(place, message["ts"], me.url) or ""}
        call = Call(place, Author(user_id, user_id), False, shortcut["callback_id"], options, not place.parent)
        if (command := command_of(call.words)) and form_fields(command, options):
            is_own = message.get("user") == me.user or message.get("bot_id") == me.bot
            await self._ask(shortcut["trigger_id"], command, call, is_own)
        else:
            await self._run(user_id, Delivery(self._api, call))

    async def from_form(self, submission: Json) -> Awaitable[None] | None:
        state, options = forms.submitted(submission["view"])
        call = Call(parse_session(state["session"]), _NOBODY, False, state["words"], options, state["with_threads"])
        call = replace(call, pressed=state.get("pressed", ""))
        return await self._run(submission["user"]["id"], Delivery(self._api, call))

    async def _ask(self, trigger: str, command: Command, call: Call, is_own: bool) -> None:
        """Somebody who may not run the command is told before they type. The submission is checked in any case."""
        try:
            call = await asyncio.wait_for(self._with_caller(call, call.caller.id), _RIGHTS_SECONDS)
            answer = await check(self._events, call)
        except (PlatformError, TimeoutError):  # A refusal might be untrue now, but the form should still be filled.
            known = replace(call, is_admin=call.caller.id in self._api.people.admins)
            answer = Answer("", filled=(await check(self._events, known)).filled)
        if not is_own and not is_refusal(answer):
            answer = NOT_A_REPLY
        if not is_refusal(answer):
            view = forms.form(command, call, answer.filled)
            try:
                await self._api.write("views.open", max_wait=0, trigger_id=trigger, view=view)
                return
            except PlatformError as error:
                other_way = "" if command.hidden else f", or write `{command.usage}`"
                answer = Answer(f"I could not open the form ({error}). Please try again{other_way}.")
        await Delivery(self._api, call).send(answer)

    async def _run(self, user_id: str, delivery: Delivery) -> Awaitable[None] | None:
        """Returns an awaitable that finishes once the command has run, or a slow one that was typed has begun."""
        done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        try:
            call = await self._with_caller(delivery.call, user_id)
        except PlatformError as error:
            user = (await self._names.users([user_id])).get(user_id)
            call = replace(delivery.call, caller=Author(user_id, (user and user.name) or user_id))
            command = command_of(call.words)
            if command and command.rank:  # To say "you are no admin" might be untrue.
                answer = Answer(f"I could not ask Slack what you may do here ({error}). Please try again.")
                self._inbox.spawn(replace(delivery, call=call).send(answer))
                return None
        self._inbox.spawn(self._answer(replace(delivery, call=call), done))
        await asyncio.wait([done], timeout=_COMMAND_WAIT_SECONDS)
        return asyncio.shield(done)

    async def _with_caller(self, call: Call, user_id: str) -> Call:
        """Whether the caller is an admin is read afresh. Slack does not say which user groups they are in."""
        await self._api.identify()
        user = (await self._api.read("users.info", user=user_id, max_wait=5))["user"]
        caller, is_admin = Author(user_id, name_of(user) or user_id), user_id in self._api.people.admins
        return replace(call, caller=caller, is_admin=is_admin, membership=Membership(is_admin))

    async def _answer(self, delivery: Delivery, done: asyncio.Future[None]) -> None:
        async with Receipt(delivery) as progress:
            call = replace(delivery.call, progress=progress.show)
            slow, command = is_slow(call.words), self._events.command(call)
            if slow and not call.pressed:
                done.set_result(None)  # It changes nothing that later messages depend on.
            try:
                answer = await (self._slow.run(command) if slow else command)
            finally:
                if not done.done():
                    done.set_result(None)
        if answer:
            await delivery.send(replace(answer, text=answer.text + await self._about_groups(call)))

    async def _about_groups(self, call: Call) -> str:
        """A setting that names a user group has no effect in an app that may not read its members."""
        sets_group = split_words(call.words)[1].lower() == "set" and any(one.kind == "role" for one in call.mentions)
        if sets_group and (await self._api.identify()).lacks("usergroups:read"):
            return f"\n\nI cannot see who is in a user group yet. To let me, {add_scope('usergroups:read')}."
        return ""
