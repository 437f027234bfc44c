"""Reads history lines, which `export` prints and a script can easily write."""

import hashlib
import json
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any

from adapters.importers import records
from adapters.importers.answer_lines import answer_entry, solution_entry
from adapters.importers.records import Item, Record, as_record, composed, flag_in, id_in, keyword_in, located, text_in
from adapters.importers.times import DayFirst, order_shown_by, parse_time
from bot.domain.commands import command_words
from bot.domain.errors import InputError
from bot.domain.messages import Author, Entry, Said
from bot.domain.places import parse_session

DEFAULT_SESSION = "default"
FIELDS = frozenset({"id", "author", "text", "time", "role", "session", "parent", "private", "author_id", "reply_to"})
_KNOWN_FIELDS = FIELDS | {"title", "app"}  # Other formats use these two names as well.
_ROLES = ("user", "assistant", "note", "answer")
_place = lru_cache(maxsize=1024)(parse_session)


def read(values: Callable[[], Iterator[tuple[str, Any]]], session: str | None) -> Iterator[Item]:
    @cache
    def day_first() -> bool | None:
        return order_shown_by(str(_fields(value).get("time")) for _, value in values() if isinstance(value, dict))

    titles: dict[str, str] = {}
    for where, value in values():
        with located(where):
            found = _entry(_fields(as_record(value)), session or DEFAULT_SESSION, day_first, titles)
        yield where, found


def _fields(record: Record) -> Record:
    return record if record.keys() <= _KNOWN_FIELDS else {key.strip().lower(): value for key, value in record.items()}


def _entry(record: Record, session: str, day_first: DayFirst, titles: dict[str, str]) -> Entry | str:
    """`titles` holds each session's last title, which a script may repeat on every line of a thread."""
    role = keyword_in(record, "role") or "user"
    if role in ("system", "tool"):
        return records.FROM_SYSTEM
    if role not in _ROLES:
        raise InputError(f'"role" must be one of {", ".join(_ROLES)}; got {role[:40]!r}')
    if "text" not in record:
        raise InputError('"text" is missing; a history line has "id", "author", "text" and "time"')
    text, name = text_in(record, "text"), id_in(record, "author", required=role != "assistant") or "Assistant"
    time = parse_time(id_in(record, "time", required=True), day_first)
    title = " ".join(composed(text_in(record, "title")).split())
    # What `export` wrote comes back exactly as it was.
    if not ("author_id" in record and "session" in record and record["text"] is not None):
        text, name = composed(text), composed(name)
        if not (text.strip() or title):
            return records.NO_TEXT
    if role == "user" and command_words(text) is not None:
        return records.COMMAND
    own = role == "assistant"
    app = role == "user" and str(record.get("app")).strip().lower() in ("true", "1")
    author = Author(id_in(record, "author_id") or name, name, is_bot=own or app, is_self=own)
    message_id = id_in(record, "id") or hashlib.sha256(json.dumps([name, text, time]).encode()).hexdigest()[:20]
    if role == "answer":
        return answer_entry(record, Said(message_id, author, text, time), session, day_first)
    place = _place(
        text_in(record, "session").strip() or session, text_in(record, "parent").strip(), flag_in(record, "private")
    )
    if title and text.strip() and titles.get(place.session) == title:
        title = ""
    if title:
        titles[place.session] = title
        text = text if text.partition("\n")[0] == title else f"{title}\n{text}" if text.strip() else title
    said = Said(message_id, author, text, time, reply_to=id_in(record, "reply_to") or None, title=title)
    if role != "note" and isinstance(record.get("marked_by"), list):
        return solution_entry(record, place, said)
    return Entry(place, said, note=role == "note")
