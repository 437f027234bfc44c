"""Each connection keeps the statements that it has run, so SQL that differs every time makes memory grow."""

from bot.domain.places import Place
from storage.engine.postgres.database import PostgresTx
from storage.engine.sqlite.database import SqliteTx
from tests.fakes.rig import Rig


def record_statements(monkeypatch):
    seen = set()

    def recording(method):
        async def recorded(tx, sql, *parameters):
            seen.add(sql)
            return await method(tx, sql, *parameters)

        return recorded

    for kind in (SqliteTx, PostgresTx):
        for name in ("rows", "run", "insert", "insert_many", "run_many"):
            monkeypatch.setattr(kind, name, recording(getattr(kind, name)))
    return seen


async def test_more_turns_edits_and_deletions_bring_no_new_statements(database_target, monkeypatch):
    async def talk_and_take_back(server):
        place = Place(f"discord:{server}:10")
        said = [await rig.say(f"Locker {number} is by the door.", place) for number in range(3)]
        await rig.edit(said[1], "Never mind", place)
        await rig.service.deleted(place, [said[0].id])
        await rig.work(place.server)

    seen = record_statements(monkeypatch)
    async with Rig(database_target) as rig:
        for server in (1, 2):
            await talk_and_take_back(server)
        known = set(seen)
        for server in (3, 4):
            await talk_and_take_back(server)
        assert any("FROM sources" in sql and "LIKE" in sql for sql in known)
        assert seen - known == set()
