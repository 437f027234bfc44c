"""A member's words in others' messages: forwards and the names of threads. The real core, on both databases."""

from dataclasses import replace

import pytest

from bot.domain.messages import SOME_MEMBER, TEXT_LOST, Author, Entry, Naming
from bot.domain.places import Place
from bot.forgetting.erase import edit_message
from bot.forgetting.offline_changes import apply_edits
from bot.import_export import seed
from tests.bot.forgetting.test_rules import exchange, stored
from tests.fakes.forgetting import canaries
from tests.fakes.rig import ADA, GENERAL, JOON, MINA, RANDOM, Rig


@pytest.fixture
async def rig(database_target):
    async with Rig(database_target, default_listen="all", default_strategy="buffer") as rig:
        yield rig


async def held(rig):
    return set(canaries(await stored(rig)))


def named(rig, root, title, by, **fields):
    rig.now += 1
    return replace(root.with_title(title), naming=Naming(by.id, rig.now, **fields))


@pytest.mark.parametrize("leaving", ["forget-me confirm", "opt-out"])
async def test_a_member_who_leaves_is_taken_out_of_forwards_and_titles_and_the_rest_stays(rig, leaving):
    forwards = rig.said("zq1x\n[forwarded]\nzq2x"), rig.said("zq3x", ADA)
    root = await rig.say("zq4x\n[forwarded from Ada]", by=JOON, addressed=False, forwards=forwards)
    await rig.service.edited(GENERAL, root := named(rig, root, "zq5x", MINA))
    await exchange(rig, "What did she write?", "zq1x, under zq5x", by=ADA)
    await rig.command("opt-out", by=JOON)
    await rig.command(leaving, by=MINA)
    assert await held(rig) == {"zq3x", "zq4x"} and "Mina" not in await stored(rig)
    await rig.service.edited(GENERAL, root)
    assert await held(rig) == {"zq3x", "zq4x"}


@pytest.mark.parametrize("unknown", [SOME_MEMBER, ""])
async def test_a_forward_with_no_author_is_that_of_its_stored_original(rig, unknown):
    async def forward(original):
        await rig.say("Look", by=ADA, addressed=False, forwards=(replace(original, author=Author(unknown, "")),))

    minas, joons, later = rig.said("zq1x"), rig.said("zq2x", JOON), rig.said("zq3x", JOON)
    await forward(minas)  # `learn` reads the newest first
    await forward(joons)
    await seed(rig.core, [Entry(RANDOM, said) for said in (minas, joons, later)])
    await rig.command("forget-me confirm", by=MINA)
    await forward(later)
    await forward(minas)
    assert set(canaries(await rig.ask(by=ADA))) == await held(rig) == {"zq2x", "zq3x"}


async def test_forwards_and_titles_that_an_earlier_release_stored_are_traced(rig):
    await rig.say("zq1x", RANDOM)
    for text in (
        "zq2x\n[forwarded]\nzq1x",
        "[forwarded from Mina]\nzq3x\n[forwarded from Ada]\nzq4x",
        "Look\n> Mina wrote: See\n> zq8x\n> Ada wrote: zq9x",
        "> Mina wrote: Hello\nzq0x",
    ):
        await rig.say(text, by=JOON, addressed=False)
    old = await rig.say("zq5x\nzq6x\n[forwarded]\nzq7x", by=JOON, addressed=False)
    read_back = replace(named(rig, replace(old, text="zq6x"), "zq5x", MINA), forwards=(rig.said("zq7x"),))
    await rig.command("forget-me confirm", by=MINA)
    assert await held(rig) == {"zq0x", "zq2x", "zq4x", "zq5x", "zq6x", "zq7x", "zq9x"}
    assert await rig.store.passages.attribute(GENERAL, read_back)
    await edit_message(rig.core, GENERAL, read_back)
    assert await held(rig) == {"zq0x", "zq2x", "zq4x", "zq6x", "zq9x"}
    assert not await rig.store.passages.attribute(GENERAL, read_back)


async def test_a_new_name_stays_that_of_who_gave_it_when_it_is_read_back_as_the_owners(rig):
    root = await rig.say("zq1x", by=JOON)
    as_owners = named(rig, root, "zq2x", JOON)
    for said in (as_owners, named(rig, root, "zq2x", MINA), as_owners):
        await rig.service.edited(GENERAL, said)
    await rig.command("forget-me confirm", by=MINA)
    await rig.service.edited(GENERAL, as_owners)
    assert await held(rig) == {"zq1x"}
    await rig.service.edited(GENERAL, named(rig, root, "zq3x", ADA))
    assert await held(rig) == {"zq1x", "zq3x"}
    await rig.service.place_deleted(Place(f"{GENERAL.server}:{root.id}", GENERAL.session))
    assert await held(rig) == {"zq1x"}


@pytest.mark.parametrize("was_stored", [True, False])
@pytest.mark.parametrize(("title", "suggested"), [("zq1x", False), ("My key zq1x and...", True)])
async def test_an_edit_keeps_a_threads_name_unless_that_repeated_the_old_words(rig, title, suggested, was_stored):
    root = rig.said("My key zq1x and it fials" if suggested else "It fials")
    if was_stored:
        await seed(rig.core, [Entry(GENERAL, root if suggested else named(rig, root, title, JOON))])
    mended = named(rig, replace(root, text="It fails", edited=rig.now), title, JOON, before_edit=True)
    await rig.service.edited(GENERAL, mended)
    await seed(rig.core, [Entry(GENERAL, mended)])
    found = await rig.store.history.find(GENERAL.session, root.id)
    assert found.text == ("It fails" if suggested else "zq1x\nIt fails")


async def test_a_forwarders_own_words_come_back_from_the_platform_after_a_restore_has_lost_them(rig):
    said = await rig.say("zq1x", by=JOON, addressed=False, forwards=(rig.said("zq2x"),))
    await rig.command("opt-out", by=MINA)
    await edit_message(rig.core, GENERAL, replace(said, text=TEXT_LOST, forwards=()))
    assert not await held(rig)
    await apply_edits(rig.core, GENERAL, [said])
    assert await held(rig) == {"zq1x"}
