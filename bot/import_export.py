"""Imports history into the log, and exports it as JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from bot.attachments import all_files, with_file_names
from bot.core import Core
from bot.domain.messages import Entry, Said
from bot.domain.official_answers import AnswerEntry, SolutionEntry
from bot.forgetting.erase import erase_replaced_answers
from storage.tables.log import STORED

ANSWERS_STORED = "official answers stored"
_PAGE = 1000
_UNSAFE = re.compile(r"[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


async def seed(core: Core, entries: Sequence[Entry]) -> Counter[str]:
    entries = [
        replace(entry, said=with_file_names(entry.said)) if all_files(entry.said) else entry for entry in entries
    ]
    messages = [entry for entry in entries if not isinstance(entry, AnswerEntry)]
    outcomes = await core.store.log.seed(messages, core.count, core.clock())
    if solutions := [entry for entry in entries if isinstance(entry, SolutionEntry)]:
        await core.store.answer_entries.seed_solutions(solutions, core.clock())
    if answers := [entry for entry in entries if isinstance(entry, AnswerEntry)]:
        added = await core.store.answer_entries.seed(answers, core.count)
        outcomes += Counter({ANSWERS_STORED if outcome == STORED else outcome: n for outcome, n in added.items()})
        await erase_replaced_answers(core)
    return outcomes


async def entries_of(core: Core, session: str) -> AsyncIterator[Entry]:
    after, marks = (float("-inf"), 0), await core.store.answer_entries.solutions(session)
    while True:
        entries, after = await core.store.history.page(session, after, _PAGE)
        for entry in entries:
            members = marks.get(entry.said.id)
            yield SolutionEntry(entry.place, entry.said, marked_by=tuple(members)) if members else entry
        if len(entries) < _PAGE:
            return


async def answer_entries(core: Core) -> AsyncIterator[AnswerEntry]:
    after = ("", 0)
    while entries := await core.store.answer_entries.page(after, _PAGE):
        for entry in entries:
            yield entry
        after = entries[-1].place.server, entries[-1].number


def history_line(entry: Entry) -> str:
    said, place = entry.said, entry.place
    fields: dict[str, object] = {
        "id": said.id,
        "author": said.author.name,
        "text": said.text,
        "time": _time(said.time),
        "role": "note" if entry.note else "assistant" if said.author.is_self else None,
        "app": (said.author.is_bot and not said.author.is_self) or None,
        "session": place.session,
        "parent": place.parent,
        "private": place.private or None,
        "author_id": said.author.id,
        "reply_to": said.reply_to,
    }
    if isinstance(entry, AnswerEntry):
        fields |= {
            "role": "answer",
            "scope": "server" if entry.for_server else "channel",
            "number": entry.number,
            "question": entry.question and _question(entry.question, entry.asked_in, entry.follows),
            "overrules": [one._asdict() | {"time": _time(one.time)} for one in entry.overrules] or None,
        }
    elif place.is_knowledge:  # A member's own export has only their half of an official answer.
        fields |= {"id": place.root_id, "role": said.id, "session": place.owner, "parent": None, "reply_to": None}
        fields["scope"] = "server" if place.owner == place.server else "channel"
    elif isinstance(entry, SolutionEntry):
        fields["marked_by"] = entry.marked_by
    return json_line({name: value for name, value in fields.items() if value is not None})


def _question(said: Said, asked_in: str, follows: Sequence[str]) -> dict[str, object]:
    fields: dict[str, object] = {
        "author": said.author.name, "text": said.text, "time": _time(said.time), "author_id": said.author.id,
    }  # fmt: skip
    if asked_in:
        fields |= {"session": asked_in, "id": said.id}
    return fields | {"follows": follows} if follows else fields


def _time(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat().replace("+00:00", "Z")


def json_line(value: object) -> str:
    """Keeps any script readable, and escapes whatever a terminal or a line splitter would act on."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))
