"""The queue of background work loses no job that is wanted, and spends little on the others."""

import asyncio

from bot.background import worker
from bot.domain.messages import Entry, Said
from bot.domain.places import Place
from bot.import_export import seed
from tests.fakes.rig import ADA, GENERAL, RANDOM, Rig


async def import_threads(rig, channel, first=700):
    threads = [Place(f"{channel.server}:{number}", channel.session) for number in range(first, first + 3)]
    await seed(rig.core, [Entry(one, Said("1", ADA, f"I live in {one.session}", rig.now)) for one in threads])
    return threads


def record_facts_jobs(monkeypatch):
    async def step(job):
        done.append(job.place)
        return False

    done = []
    monkeypatch.setitem(worker.STEPS, "facts", step)
    return done


async def test_imported_threads_are_read_for_facts_by_a_bot_with_another_default(database_target, monkeypatch):
    done = record_facts_jobs(monkeypatch)
    async with Rig(database_target) as importer:
        threads = await import_threads(importer, GENERAL)
    async with Rig(database_target, default_strategy="graph") as rig:
        await rig.work()
    assert set(done) == set(threads)


async def test_one_step_drops_a_channels_unwanted_jobs_and_spares_other_channels(database_target, monkeypatch):
    done = record_facts_jobs(monkeypatch)
    async with Rig(database_target) as rig:
        await rig.command("strategy graph channel", RANDOM)
        await import_threads(rig, GENERAL)
        rig.now += 1
        threads = await import_threads(rig, RANDOM, 800)
        claim = await rig.store.jobs.claim(["facts"], rig.now, rig.now, worker.LEASE, "", [])
        await worker.run_step(rig.core, claim)
        assert await rig.store.jobs.pending(GENERAL.server, ["facts"]) == len(threads)
        await rig.work()
    assert set(done) == set(threads)


async def test_jobs_stay_if_the_settings_changed_since_they_were_found_unwanted(database_target):
    async with Rig(database_target) as rig:
        threads = await import_threads(rig, GENERAL)
        before = await rig.store.settings.at(GENERAL)
        await rig.command("strategy graph")
        await rig.store.jobs.drop_in_channel(GENERAL, "facts", before)
        assert await rig.store.jobs.pending(GENERAL.server, ["facts"]) >= len(threads)


async def test_a_step_that_fails_as_it_is_stopped_starts_no_other():
    async def step(claim):
        begun.put_nowait(claim)
        try:
            await asyncio.sleep(60 if claim.session == GENERAL.session else 0)
        finally:
            raise OSError("the cleanup failed")

    begun = asyncio.Queue()
    async with Rig() as rig:
        await rig.store.jobs.wake([GENERAL.session], (("digest", 0),))
        await rig.store.jobs.wake([RANDOM.session], (("digest", 1),))
        working = asyncio.create_task(worker.work(rig.core, "", [worker.Queue(["digest"], 1, step)]))
        await begun.get()
        working.cancel()
        await asyncio.wait([working])
        assert begun.empty()
