"""Links that go on without end are cut short, and the admin is told why."""

import pytest

from adapters.documents import endless
from bot.documents import job, sources
from tests.fakes.fake_site import FakeSite, page
from tests.fakes.rig import ADA, GENERAL, Rig

DAYS = [f"/d/{number}" for number in range(12)]
SITES = {
    "calendar": {"/d/": page("Days", {"All": "See each day."}, ("0",))}
    | {path: page("Day", {"Events": f"None on {at}."}, (str(at + 1),)) for at, path in enumerate(DAYS)},
    "nesting": {
        "/d/" + "a/" * depth: page("Deep", {"Level": f"At {depth}."}, ("a/", f"?page={depth}")) for depth in range(12)
    },
    "index": {"/d/": page("Days", {"All": "See each day."}, tuple(DAYS))}
    | {path: page("Day", {"Events": f"None on {at}."}) for at, path in enumerate(DAYS)},
}


@pytest.mark.parametrize(("kind", "pages", "faults"), [("calendar", 5, 1), ("nesting", 4, 1), ("index", 13, 0)])
async def test_endless_links_are_cut_short_and_named_in_each_reading(kind, pages, faults, tmp_path, monkeypatch):
    monkeypatch.setattr(endless, "_REPEATS", 3)
    async with FakeSite() as site, Rig(tmp_path / "memory.db", private_hosts=site.host) as rig:
        site.pages |= SITES[kind]
        source = await sources.add(rig.core, GENERAL.server, f"{site.url}/d/", ADA.id)
        for slack in (0, 1):  # A series's first page is not sent again, so the second takes its place.
            source = await job.read_now(rig.core, source)
            causes = [cause for _, cause in await rig.store.documents.faults(source, 5)]
            assert pages <= source.pages <= pages + slack and causes == [str(endless.endless())] * faults
            await sources.refresh(rig.core, source)
