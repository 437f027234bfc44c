"""Reads the question lines of `compare`, such as `{"question": "...", "evidence": ["D1:3"], "kind": "temporal"}`."""

from collections.abc import Collection
from pathlib import Path

from adapters.importers.jsonstream import JsonStream
from adapters.importers.records import as_record, composed, id_in, keyword_in, kind_of, located, naming, text_in
from bot.compare.chat import Probe
from bot.domain import limits
from bot.domain.errors import InputError
from bot.domain.text.decoding import encoding_of
from bot.domain.text.strings import printable

_KIND_CHARACTERS = 30  # The kind heads a column.
_FORMAT_HINT = 'a question line has "question" and "evidence", a list of the ids of the messages that answer it'


def read_questions(path: Path, ids: Collection[str], session: str) -> list[Probe]:
    """`ids` are those of the session's messages. Raises InputError with the line and the cause."""
    probes = []
    with naming(path), path.open("rb") as file:
        for where, value in JsonStream(file, encoding_of(file)).records():
            with located(where):
                probes.append(_probe(value, ids, session))
    if not probes:
        raise InputError(printable(f"{path} holds no questions; {_FORMAT_HINT}"))
    return probes


def _probe(value: object, ids: Collection[str], session: str) -> Probe:
    record = {key.strip().lower(): field for key, field in as_record(value, "a question").items()}
    if not (question := " ".join(composed(text_in(record, "question")).split())):
        raise InputError(f'"question" is missing or empty; {_FORMAT_HINT}')
    if len(question) > limits.MESSAGE_CHARACTERS:
        raise InputError(f'"question" may have up to {limits.MESSAGE_CHARACTERS:,} characters; got {len(question):,}')
    if (given := record.get("evidence")) in (None, "", []):
        raise InputError(f'"evidence" is missing or empty; {_FORMAT_HINT}')
    if isinstance(given, dict | bool):
        raise InputError(f'"evidence" must be a list of ids; got {kind_of(given)}')
    items = given if isinstance(given, list) else [given]
    evidence = [id_in({"evidence": item}, "evidence", required=True) for item in items]
    for id in evidence:
        if id not in ids:
            raise InputError(f"the evidence {id!r} is not the id of a message in {session}")
    kind = " ".join(keyword_in(record, "kind").split())[:_KIND_CHARACTERS]
    return Probe(question, frozenset(evidence), printable(kind))
