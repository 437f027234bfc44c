"""Lays out a command's answer as Discord messages."""

from pathlib import PurePath
from typing import Any

import discord
from discord.webhook.async_ import async_context

from adapters.discord.api import Api
from adapters.discord.buttons import view
from adapters.discord.link_labels import with_working_links
from adapters.discord.posting import posting, without_previews
from adapters.discord.posts import MESSAGE_CHARACTERS, upload
from bot.domain.commands import Answer, File
from bot.domain.places import Place
from bot.domain.text.splitting import split

FILE_BYTES = 8_000_000  # Discord takes 10 MiB a message.
QUIET: dict[str, Any] = {"suppress_embeds": True, "silent": True}  # `silent` also marks it as a command's answer
_MAX_PARTS = 4  # A longer answer comes as a file.
_MAX_PARTS_WITH_LINKS = 10  # Links take room that nobody sees, and cannot be followed from a file's preview.


def messages(answer: Answer, place: Place) -> list[dict[str, Any]]:
    """The keyword arguments for each `send` call, in order."""
    parts, files = split(with_working_links(answer.text), MESSAGE_CHARACTERS), answer.files
    if len(parts) > (_MAX_PARTS_WITH_LINKS if "](https://" in answer.text else _MAX_PARTS):
        parts = [parts[0], "The whole answer is in this file."]
        files = (File("answer.md", answer.text.encode(errors="replace")), *files)
    sends: list[dict[str, Any]] = [{"content": part} for part in parts]
    for chunk in (chunk for file in files for chunk in _split_file(file)):
        if not sends or "file" in sends[-1]:
            sends.append({})
        sends[-1]["file"] = upload(chunk)
    sends = sends or [{"content": "Done."}]
    if answer.all_buttons:
        sends[-1]["view"] = view(answer.all_buttons, place)
    return sends


async def post(api: Api, place: Place, answer: Answer, about: Place | None = None) -> None:
    """Posts the answer for all to see. Set `about` if its buttons act on another place."""
    for message in messages(answer, about or place):
        async with posting(api, place) as channel:
            await channel.send(**message, **QUIET)


async def fill_deferred(interaction: discord.Interaction, message: dict[str, Any]) -> None:
    """Like `edit_original_response`, which cannot turn link previews off."""
    with without_previews({"content": None, **message}) as body:  # A file alone must replace a progress line too.
        await async_context.get().edit_original_interaction_response(
            interaction.application_id,
            interaction.token,
            session=interaction.followup.session,
            payload=body.payload,
            multipart=body.multipart,
            files=body.files,
        )


def _split_file(file: File) -> list[File]:
    """Cuts a file that is too large for Discord at line ends."""
    if len(file.data) <= FILE_BYTES:
        return [file]
    chunks, start, path = [], 0, PurePath(file.name)
    while len(file.data) - start > FILE_BYTES:
        end = file.data.rfind(b"\n", start, start + FILE_BYTES) + 1 or start + FILE_BYTES
        chunks.append(file.data[start:end])
        start = end
    return [File(f"{path.stem}-{n}{path.suffix}", data) for n, data in enumerate([*chunks, file.data[start:]], 1)]
