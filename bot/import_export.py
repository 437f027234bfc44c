"""Imports history into the log, and exports it as JSON Lines."""

import json
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from bot.attachments import all_files, with_file_names
from bot.core import Core
from bot.domain.messages import Entry

_PAGE = 1000


async def seed(core: Core, entries: Sequence[Entry]) -> Counter[str]:
    entries = [
        replace(entry, said=with_file_names(entry.said)) if all_files(entry.said) else entry for entry in entries
    ]
    return await core.store.log.seed(entries, core.count, core.clock())


async def entries_of(core: Core, session: str) -> AsyncIterator[Entry]:
    after = (float("-inf"), 0)
    while True:
        entries, after = await core.store.history.page(session, after, _PAGE)
        for entry in entries:
            yield entry
        if len(entries) < _PAGE:
            return


def history_line(entry: Entry) -> str:
    said, place = entry.said, entry.place
    fields = {
        "id": said.id,
        "author": said.author.name,
        "text": said.text,
        "time": datetime.fromtimestamp(said.time, UTC).isoformat().replace("+00:00", "Z"),
        "role": "note" if entry.note else "assistant" if said.author.is_self else None,
        "app": (said.author.is_bot and not said.author.is_self) or None,
        "session": place.session,
        "parent": place.parent,
        "private": place.private or None,
        "author_id": said.author.id,
        "reply_to": said.reply_to,
    }
    return json_line({name: value for name, value in fields.items() if value is not None})


def json_line(value: object) -> str:
    """Keeps any script readable, and escapes whatever a terminal or a line splitter would act on."""
    return json.dumps(value, ensure_ascii=False).translate(_ESCAPES)


_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A))}
