"""Keeps text where erasing can reach every byte of it.

When SQLite rebalances a table it can leave copies of moved rows in a page's unused middle, which `secure_delete`
never clears: about one deleted row in a thousand survives so. Slots are only appended, or overwritten at the same
size, so SQLite never moves them. An emptied slot is used again for a text of its size class.
"""

from collections.abc import Iterable, Sequence

from storage.engine.database import Tx


async def put_many(tx: Tx, texts: Sequence[str]) -> list[int]:
    if tx.dialect == "postgres":
        return await tx.insert_many("INSERT INTO slots (body) VALUES ($1)", [(text,) for text in texts])
    return [await _put_in_place(tx, text) for text in texts]


async def put(tx: Tx, text: str) -> int:
    return (await put_many(tx, [text]))[0]


async def _put_in_place(tx: Tx, text: str) -> int:
    size = len(body := padded(text))
    slot = await tx.value("SELECT slot FROM free_slots WHERE size = $1 LIMIT 1", size)
    if slot is None:
        return await tx.insert("INSERT INTO slots (body) VALUES ($1)", body)
    await tx.run("DELETE FROM free_slots WHERE size = $1 AND slot = $2", size, slot)
    await tx.run("UPDATE slots SET body = $2 WHERE id = $1", slot, body)
    return int(slot)


async def blank(tx: Tx, slots: Sequence[int | None]) -> None:
    """Overwrites text in SQLite's file, in slots that stay taken until they are dropped."""
    if tx.dialect == "sqlite":
        await tx.run("UPDATE slots SET body = zeroblob(length(body)) WHERE id IN [$1]", list(slots))


async def drop(tx: Tx, slots: Iterable[int | None]) -> None:
    if not (ids := [slot for slot in slots if slot is not None]):
        return
    if tx.dialect == "postgres":
        await tx.run("DELETE FROM slots WHERE id IN [$1]", ids)
        return
    await blank(tx, ids)
    await tx.run("INSERT INTO free_slots SELECT length(body), id FROM slots WHERE id IN [$1]", ids)


def padded(text: str) -> bytes:
    """There are four size classes for each doubling, so at most a fifth of a slot is padding."""
    size = len(data := text.encode())
    step = max(16, 1 << max(size.bit_length() - 3, 0))
    return data.ljust(max(-(-size // step), 1) * step, b"\0")
