"""What each correction overrules. The table holds ids and numbers only, so it has nothing to erase."""

import json
from collections.abc import Collection, Container, Sequence
from typing import NamedTuple

from bot.domain.messages import Message
from bot.domain.text.secrets import masked
from bot.domain.text.terms import terms
from storage.engine.database import Tables, Tx, reads
from storage.tables import rows

READ = 20_000  # Only so many characters of a text are compared.
_MOST = 20  # One question meets at most so many corrections, besides those that match it.


def compared_terms(text: str) -> list[str]:
    return terms(text[:READ], syllables=False)


class Overruled(NamedTuple):
    message: int
    external_id: str
    time: float
    words: Sequence[int]  # The wrong words stand at these places among the message's terms.

    @classmethod
    def of(cls, message: Message, wrong: Container[str]) -> "Overruled":
        places = {term: at for at, term in enumerate(compared_terms(message.text)) if term in wrong}
        return cls(message.id, message.external_id, message.time, sorted(places.values()))


def words_at(places: Sequence[int], text: str) -> set[str]:
    words = compared_terms(text)
    return {words[at] for at in places if at < len(words)}


class StoredCorrection(NamedTuple):
    rows: list[Message]
    overruled: list[tuple[Overruled, str]]  # Each comes with its text, which is empty once it is erased or edited.


async def _overruled(tx: Tx, session: str) -> list[tuple[Overruled, str]]:
    found = await tx.rows(
        "SELECT o.message, o.external_id, o.time, o.words, "
        "(SELECT text FROM messages WHERE id = o.message AND hidden = 0) "
        "FROM log a CROSS JOIN overruled o WHERE a.session = $1 AND a.hidden = 0 AND o.answer = a.id",
        session,
    )
    return [(Overruled(row[0], row[1], row[2], json.loads(row[3])), masked(row[4] or "")) for row in found]


async def keep(tx: Tx, answer: int, overruled: Sequence[Overruled]) -> None:
    sql = "INSERT INTO overruled VALUES ($1, $2, $3, $4, $5) ON CONFLICT (answer, message) DO NOTHING"
    await tx.run_many(sql, [(answer, *one[:3], json.dumps(one.words)) for one in overruled])


async def follow_edit(tx: Tx, old: int, new: Message) -> None:
    """Finds the wrong words in an edited message's new text. Call this while the old text is still there."""
    sql = "SELECT answer, words, (SELECT text FROM messages WHERE id = $1) FROM overruled WHERE message = $1"
    for answer, places, text in await tx.rows(sql, old):
        await keep(tx, answer, [Overruled.of(new, words_at(json.loads(places), masked(text)))])
        await tx.run("DELETE FROM overruled WHERE answer = $1 AND message = $2", answer, old)


async def drop(tx: Tx, answers: Collection[int]) -> None:
    await tx.run("DELETE FROM overruled WHERE answer IN [$1]", list(answers))


class Corrections(Tables):
    @reads
    async def bearing_on(
        self, tx: Tx, pools: Sequence[str], matched: Collection[str], external_ids: Sequence[str],
        sessions: Collection[str],
    ) -> list[StoredCorrection]:  # fmt: skip
        """Returns the `matched` corrections, and those that overrule one of these ids or a message of `sessions`."""
        standing = "SELECT a.session FROM overruled o CROSS JOIN log a WHERE a.id = o.answer AND a.hidden = 0"
        newest = f"AND a.pool || '' IN [$1] GROUP BY a.session ORDER BY max(a.id) DESC LIMIT {_MOST}"
        names = [
            *matched,
            *await tx.column(f"{standing} AND o.external_id IN [$2] {newest}", list(pools), external_ids),
        ]
        if sessions:
            there = "EXISTS (SELECT 1 FROM log m WHERE m.id = o.message AND m.session || '' IN [$2])"
            names += await tx.column(
                "SELECT a.session FROM log a CROSS JOIN overruled o WHERE a.pool IN [$1] AND a.hidden = 0 "
                f"AND o.answer = a.id AND {there} {newest}",
                list(pools), list(sessions),
            )  # fmt: skip
        found = []
        for name in dict.fromkeys(names):
            if overruled := await _overruled(tx, name):
                own = await rows.select(
                    tx, "m.session = $1 AND m.pool IN [$2] ORDER BY m.position, m.id", name, list(pools)
                )
                found += [StoredCorrection(own, overruled)] if own else []
        return found
