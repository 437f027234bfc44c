"""Tells a file's format by its content."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from adapters.importers import discord_export, discord_package, langchain, lines, slack_export
from adapters.importers.jsonstream import JsonStream
from adapters.importers.records import Item, LocatedError
from bot.domain import limits
from bot.domain.errors import InputError
from bot.domain.text.decoding import encoding_of

_KNOWN = "history lines (JSON Lines), a Slack export zip, DiscordChatExporter JSON, or LangChain's JSON or SQLite file"
_UNDATED = "LangChain saves no times, so these messages are dated when the file was last changed."


@dataclass(frozen=True, slots=True)
class HistoryFile:
    format: str
    read: Callable[[], Iterator[Item]]  # Each call reads from the start.
    remarks: tuple[str, ...] = ()
    pairs_replies: bool = False  # A line of the bot answers the person's line before it.


def recognise(path: Path, session: str | None, now: float, conversation: str) -> HistoryFile:
    status = path.stat()
    slack = HistoryFile("a Slack export", lambda: slack_export.read(path))
    if path.is_dir():
        if slack_export.is_unpacked(path):
            return slack
        raise InputError(f"this is a folder; give one file: {_KNOWN}")
    if status.st_size > limits.IMPORT_BYTES:
        raise InputError(f"the file has {status.st_size:,} bytes and the limit is {limits.IMPORT_BYTES:,}; split it")
    changed = float(int(min(status.st_mtime, now)))
    with path.open("rb") as file:
        magic = file.read(4096)
        if magic.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            return slack
        if magic.startswith(b"SQLite format 3\x00"):
            return HistoryFile(
                "a LangChain table", lambda: langchain.read(langchain.rows(path), changed), (_UNDATED,), True
            )
        if magic.startswith((b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"7z\xbc\xaf", b"\x28\xb5\x2f\xfd")):
            raise InputError("the file is compressed; unpack it first")
        if discord_package.OPENING.match(magic):
            raise InputError(discord_package.REFUSAL)
        file.seek(0)
        if not (encoding := encoding_of(file)):
            raise InputError(f"the file is not text; give {_KNOWN}")

    @contextmanager
    def open_stream() -> Iterator[JsonStream]:
        with path.open("rb") as file:
            yield JsonStream(file, encoding)

    def values() -> Iterator[tuple[str, Any]]:
        with open_stream() as stream:
            yield from stream.records()

    remarks = () if encoding.startswith("utf") else (f"The file is not Unicode, and was read as {encoding}.",)
    discord = HistoryFile("a DiscordChatExporter file", lambda: discord_export.read(open_stream, path.name), remarks)
    if discord_export.OPENING.match(magic):  # This spares a forum's thousands of files a second parse.
        return discord
    with open_stream() as stream:
        if (opening := stream.peek()) not in ("{", "[", ""):
            raise LocatedError(f"{stream.where}: not JSON, which starts with {{ or [; give {_KNOWN}")
        if opening == "{" and _is_discord_export(stream):
            return discord
    _, first = next(values(), ("", None))
    if isinstance(first, dict) and "text" not in first and langchain.recognises(first):
        told = remarks if langchain.is_dated(first) else (*remarks, _UNDATED)
        return HistoryFile("a LangChain history", lambda: langchain.read(values(), changed, conversation), told, True)
    if isinstance(first, dict) and "ts" in first and "time" not in first:
        raise InputError(
            "this is one day of a Slack export; give the whole zip or its folder, which names its channel and members"
        )
    return HistoryFile("history lines", lambda: lines.read(values, session), remarks, True)


def _is_discord_export(stream: JsonStream) -> bool:
    """Stops before the messages if it can, since they may be gigabytes. Many other tools write a list of them too."""
    parts = set()
    for key in stream.keys():  # noqa: SIM118
        if key.strip().lower() in lines.FIELDS - {"id"}:
            return False
        if stream.peek() in ("{", "["):
            parts.add(key)
        if parts >= discord_export.KEYS:
            return True
        stream.skip()
    if "messages" in parts:
        raise InputError(
            "this JSON has messages in a layout that is not known; "
            'convert it to history lines, each with "author", "text" and "time" (see docs/import.md)'
        )
    return parts >= {"guild", "channel"}
