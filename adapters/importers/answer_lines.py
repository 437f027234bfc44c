"""Reads what the history line of an official answer or a solution has besides a message's fields."""

import hashlib
import re
from dataclasses import replace

from adapters.importers.records import Record, as_record, composed, flag_in, id_in, keyword_in, text_in
from adapters.importers.times import DayFirst, parse_time
from bot.domain import limits
from bot.domain.errors import InputError
from bot.domain.messages import Author, Said
from bot.domain.official_answers import AnswerEntry, OverruledMessage, SolutionEntry, check_text
from bot.domain.places import Place, parse_session


def answer_entry(record: Record, said: Said, default_session: str, day_first: DayFirst) -> AnswerEntry:
    scope, session = keyword_in(record, "scope") or "server", text_in(record, "session").strip() or default_session
    if scope not in ("server", "channel"):
        raise InputError(f'"scope" must be server or channel; got {scope[:40]!r}')
    if scope == "server" and session.count(":") == 1:  # It names a server, which is valid if a channel of it is.
        place = Place(parse_session(f"{session}:0").server)
    else:
        place = parse_session(session, text_in(record, "parent").strip(), flag_in(record, "private"))
    check_text("answer", said.text)
    question, asked_in = _question(record, said, day_first)
    if not re.fullmatch("[0-9a-f]{16}", said.id):  # Only an id that `export` wrote is unique on its server.
        name = repr((said.id, question and question.text, said.text))
        said = replace(said, id=hashlib.sha256(name.encode()).hexdigest()[:16])
    if not isinstance(listed := record.get("overrules") or [], list):
        raise InputError('"overrules" must be a list')
    return AnswerEntry(
        place, said, for_server=scope == "server", number=_whole("number", record.get("number") or 0),
        question=question, asked_in=asked_in, follows=_follows(record["question"]) if asked_in else (),
        overrules=tuple(_overruled(as_record(one, 'each of "overrules"'), day_first) for one in listed),
    )  # fmt: skip


def solution_entry(record: Record, place: Place, said: Said) -> SolutionEntry:
    members = (id_in({"marked_by": member}, "marked_by", required=True) for member in record["marked_by"])
    return SolutionEntry(place, said, marked_by=tuple(members))


def _question(record: Record, answer: Said, day_first: DayFirst) -> tuple[Said | None, str]:
    """A question that is only text has the answer's author and time."""
    if not isinstance(fields := record.get("question"), dict):
        text = composed(text_in(record, "question")).strip()
        if fields is not None:
            check_text("question", text, limits.OFFICIAL_QUESTION_CHARACTERS)
        return replace(answer, text=text) if text else None, ""
    name, text = id_in(fields, "author", required=True), text_in(fields, "text")
    check_text("question", text, limits.MESSAGE_CHARACTERS)
    time = parse_time(id_in(fields, "time", required=True), day_first)
    asked_in = _session(fields) if id_in(fields, "id") else ""
    return Said(id_in(fields, "id"), Author(id_in(fields, "author_id") or name, name), text, time), asked_in


def _follows(question: Record) -> tuple[str, ...]:
    if not isinstance(listed := question.get("follows") or [], list):
        raise InputError('"follows" must be a list')
    return tuple(id_in({"follows": id}, "follows", required=True) for id in listed)


def _overruled(fields: Record, day_first: DayFirst) -> OverruledMessage:
    if not isinstance(words := fields.get("words") or [], list):
        raise InputError('"words" must be a list')
    time = parse_time(id_in(fields, "time", required=True), day_first)
    return OverruledMessage(
        _session(fields), id_in(fields, "id", required=True), time, tuple(_whole("words", word) for word in words)
    )


def _session(fields: Record) -> str:
    session = text_in(fields, "session").strip()
    return session and parse_session(session).session


def _whole(name: str, value: object) -> int:
    """Spreadsheets write a whole number as text, or with a point."""
    if not (found := re.fullmatch(r"\s*([0-9]{1,9})(\.0*)?\s*", text_in({name: value}, name))):
        raise InputError(f'"{name}" takes only whole numbers from 0 to 999,999,999')
    return int(found[1])
