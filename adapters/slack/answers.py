"""Delivers the answer to a command: to the caller alone unless it is public, and whatever its length."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import aiohttp

from adapters.slack import markdown
from adapters.slack.api import MAX_WAIT_SECONDS, Api, Refused, Unanswered, retry_after
from adapters.slack.buttons import actions
from adapters.slack.metadata import ANSWER
from adapters.slack.places import address
from adapters.slack.sender import NO_PREVIEWS, upload
from bot.domain.commands import Answer, Call, File
from bot.domain.errors import PlatformError
from bot.domain.places import Place

log = logging.getLogger(__name__)

_RESPONSES = 5  # One response URL takes no more.
_POST: dict[str, Any] = {"metadata": {"event_type": ANSWER, "event_payload": {"kind": "command"}}, **NO_PREVIEWS}


@dataclass(slots=True)
class Responder:
    """The response URL of a slash command or a button. It works even where the bot is no member."""

    url: str
    replaces: bool = False  # The first answer takes the place of the message with the button.
    left: int = _RESPONSES


@dataclass(frozen=True, slots=True)
class Delivery:
    api: Api
    call: Call
    responder: Responder | None = None
    public_place: Place | None = None  # An answer that is not private goes here.

    async def send(self, answer: Answer) -> None:
        text = "\n\n".join(filter(None, [answer.text, await self._upload(answer.files)]))
        if answer.announcement:
            text += await self._announce(answer.announcement)
        parts = await asyncio.to_thread(_parts, text)
        if buttons := answer.all_buttons:
            parts = parts or [markdown.sections(buttons[0].label)]
            parts[-1]["blocks"] += actions(buttons, self.call)
        for part in parts:
            if self.public_place and not answer.private:
                with suppress(Refused):
                    await _post(self.api, self.public_place, part)
                    continue
            await self._send_privately(part)

    async def show_progress(self, line: str) -> None:
        """Progress is never sent by DM and never waits for a rate limit, since the answer comes after it."""
        part = markdown.sections(line)
        if not self.responder:
            where = address(self.call.place)
            await self.api.write("chat.postEphemeral", max_wait=0, user=self.call.caller.id, **where, **part)
        else:
            await self._respond({**part, "response_type": "ephemeral"}, max_wait=0)

    async def _announce(self, announcement: str) -> str:
        """Returns what to add to the answer, since the caller must know if nobody else was told."""
        try:
            for part in await asyncio.to_thread(_parts, announcement):
                try:
                    await _post(self.api, self.call.place, part)
                except Refused:
                    if not await self._respond({**part, "response_type": "in_channel"}):
                        raise
        except PlatformError as error:
            log.warning("No announcement in %s: %s", self.call.place.session, error)
            return f"\n\nI could not announce this here ({error}), so please tell the members yourself."
        return ""

    async def _upload(self, files: tuple[File, ...]) -> str:
        """Slack has no ephemeral files, so they go to the caller's DM. Returns the words that point there."""
        if not files:
            return ""
        try:
            await upload(self.api, files, channel=await self._dm())
        except PlatformError as error:
            log.warning("No file for %s: %s", self.call.caller.id, error)
            return f"I could not send you the file ({error})."
        names = ", ".join(f"`{file.name}`" for file in files)
        return f"I sent you {names} in a direct message."

    async def _send_privately(self, part: dict[str, Any]) -> None:
        if await self._respond({**part, "response_type": "ephemeral"}):
            return
        try:
            await self.api.write("chat.postEphemeral", user=self.call.caller.id, **address(self.call.place), **part)
        except Refused:  # The bot is not in the channel, or may not post there.
            await self.api.write("chat.postMessage", channel=await self._dm(), **part, **_POST)

    async def _dm(self) -> str:
        return str((await self.api.read("conversations.open", users=self.call.caller.id))["channel"]["id"])

    async def _respond(self, body: dict[str, Any], max_wait: float = MAX_WAIT_SECONDS) -> bool:
        """Returns False if there is no response URL, or it is used up or has failed."""
        responder = self.responder
        if not responder or not responder.left:
            return False
        replaces = responder.replaces and body["response_type"] == "ephemeral"
        body = {**body, **NO_PREVIEWS, "replace_original": replaces}
        responder.left -= 1
        try:
            while True:
                async with self.api.http.post(responder.url, json=body, proxy=self.api.client.proxy) as answer:
                    status, pause = answer.status, retry_after(answer.headers)
                if status != 429 or (max_wait := max_wait - pause) < 0:
                    break
                await asyncio.sleep(pause)
        except (aiohttp.ClientError, TimeoutError) as error:
            log.warning("%s", Unanswered("a response URL", error))
            status = 0
        if status != 200:
            responder.left = 0
        elif replaces:
            responder.replaces = False
        return status == 200


async def _post(api: Api, place: Place, part: dict[str, Any]) -> None:
    await api.write("chat.postMessage", **address(place), **part, **_POST)


def _parts(text: str) -> list[dict[str, Any]]:
    return [markdown.sections(part) for part in markdown.split(text)]
