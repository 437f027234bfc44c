"""Reads LangChain's histories: FileChatMessageHistory's JSON, and the rows of its SQL, Redis and Cassandra classes."""

import hashlib
import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Any

from adapters.importers import records
from adapters.importers.lines import DEFAULT_SESSION
from adapters.importers.records import Item, Record, as_record, composed, id_in, keyword_in, located, text_in
from adapters.importers.times import parse_time
from bot.domain.commands import command_words
from bot.domain.errors import InputError
from bot.domain.messages import Author, Entry, Said
from bot.domain.places import Place, parse_session
from bot.domain.text.strings import storable

_ROLES = {"human": "user", "user": "user", "ai": "assistant", "assistant": "assistant"}
_SKIPPED_ROLES = ("system", "developer", "tool", "function", "remove")
_MIN_ID_LENGTH = 16  # Shorter ids are counters, which another file would repeat.
_TABLES = """
    SELECT t.name FROM sqlite_master t WHERE t.type = 'table'
        AND (SELECT count(*) FROM pragma_table_info(t.name) c WHERE c.name IN ('id', 'session_id', 'message')) = 3
    ORDER BY t.name"""


def recognises(record: Record) -> bool:
    return record.keys() >= {"type", "data"} or record.keys() >= {"session_id", "message"}


def is_dated(record: Record) -> bool:
    return "session_id" in record and isinstance(record.get("timestamp"), int | Decimal)


def read(values: Iterable[tuple[str, Any]], time: float, name: str = "") -> Iterator[Item]:
    """Reads messages or rows. One without a time gets `time`, and one without a conversation goes into `name`."""
    hashes: dict[str, str] = {}
    for where, value in values:
        with located(where):
            row = as_record(value)
            record = _unpack(row["message"]) if "message" in row else row
            conversation = id_in(row, "session_id") if "message" in row or is_dated(row) else ""
            said_at = parse_time(id_in(row, "timestamp")) if is_dated(row) else time
            found = _entry(record, conversation or name, hashes, said_at)
        yield where, found


def rows(path: Path) -> Iterator[tuple[str, Any]]:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            if not (tables := [name for (name,) in database.execute(_TABLES)]):
                raise InputError(
                    "this SQLite file has no LangChain table, with the columns id, session_id and message; "
                    "for a Backscroll database, use `restore` or `copy`"
                )
            for table in tables:
                quoted = table.replace('"', '""')
                sql = f'SELECT id, CAST(session_id AS TEXT), message FROM "{quoted}" ORDER BY id'
                for row, conversation, message in database.execute(sql):
                    yield f"table {table}, row {row}", {"session_id": conversation, "message": message}
    except UnicodeDecodeError:
        raise InputError("this SQLite file cannot be read: its schema is damaged") from None
    except sqlite3.Error as error:
        cause = str(error).partition(" with text ")[0]  # The rest would quote a message.
        raise InputError(f"this SQLite file cannot be read: {cause}") from None


def _unpack(message: object) -> Record:
    try:
        return as_record(json.loads(message) if isinstance(message, str | bytes) else message)
    except (ValueError, RecursionError):
        raise InputError('"message" is not valid JSON') from None


def _entry(record: Record, conversation: str, hashes: dict[str, str], time: float) -> Entry | str:
    data, kind = as_record(record.get("data"), '"data"'), keyword_in(record, "type").removesuffix("messagechunk")
    speaker = id_in(data, "role") if kind == "chat" else kind
    if speaker.lower() in _SKIPPED_ROLES:
        return "a system or tool message"
    if kind not in (*_ROLES, "chat"):
        raise InputError(f'"type" must be human, ai, chat, system, tool or function; got {kind[:40]!r}')
    text = composed(_content(data))
    if not text.strip():
        return records.NO_TEXT
    own = _ROLES.get(speaker.lower()) == "assistant"
    if not own and command_words(text) is not None:
        return records.COMMAND
    # Each id is a hash of the conversation so far: a grown file keeps its ids, and another file has others.
    history_so_far = json.dumps([hashes.get(conversation, conversation), own, text])
    hashes[conversation] = hashlib.sha256(history_so_far.encode()).hexdigest()[:20]
    message_id = given if len(given := id_in(data, "id")) >= _MIN_ID_LENGTH else hashes[conversation]
    named = composed(id_in(data, "name") or ("" if speaker.lower() in _ROLES else speaker))
    name = named or ("Assistant" if own else "User")
    # The nameless people of two conversations are not one person.
    author_id = name if named or own or not conversation else f"user:{conversation}"
    return Entry(_place(conversation), Said(message_id, Author(author_id, name, own, own), text, time))


def _content(data: Record) -> str:
    if "content" not in data:
        raise InputError('"content" is missing')
    if not isinstance(blocks := data["content"], list):
        return text_in(data, "content")
    texts = (block.get("text") if isinstance(block, dict) else block for block in blocks)
    return storable("\n".join(text for text in texts if isinstance(text, str)))


def _place(conversation: str) -> Place:
    try:
        return parse_session(conversation or DEFAULT_SESSION)
    except InputError:
        return parse_session(re.sub(r"[%:\x00-\x1f\x7f]", lambda match: f"%{ord(match[0]):02X}", conversation))
