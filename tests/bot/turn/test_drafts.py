"""Under review an answer waits for staff, and goes up once, if it still stands."""

from dataclasses import replace

import pytest

from bot.domain.audience import OPEN, Audience
from bot.domain.errors import CannotPostError
from bot.domain.messages import Incoming, Naming, Said
from bot.domain.places import Place
from bot.domain.turns import UNSENT
from tests.fakes.driver import DAY
from tests.fakes.rig import ADA, GENERAL, JOON, MINA, RANDOM, Rig

ASKED = "Does anybody know the locker code?"
STAFF = Place("discord:1:19")


async def settle(rig):
    await rig.service.idle()
    outbox = rig.service.outbox
    for _ in range(2):  # Building a post may renew it.
        await outbox.send_due()
        await outbox.tasks.wait()


def posts_in(rig, place):
    return [post for post in rig.platform.posts.values() if post.place == place]


async def stored_text(rig):
    return " ".join(await rig.store.database.read(lambda tx: tx.column("SELECT body FROM texts")))


@pytest.fixture
async def rig(database_target):
    async with Rig(database_target, default_listen="all", default_auto_answer="review", default_reach="server") as rig:
        rig.platform.audience = {place.session: OPEN for place in (GENERAL, RANDOM, STAFF)}
        await rig.command("set staff-channel <#19>")
        rig.source = await rig.say("The locker code is quokka", RANDOM, JOON, addressed=False)
        rig.model.reply = lambda request: "Kindly try quokka [1]."
        rig.now += DAY
        yield rig


@pytest.fixture
async def draft(rig):
    rig.question = await rig.say(ASKED, addressed=False)
    await settle(rig)
    (post,) = posts_in(rig, STAFF)
    return post


async def press(rig, draft, button, **options):
    answer = await rig.press(draft, button, **options)
    await settle(rig)
    return answer


async def test_a_draft_feeds_nothing_and_is_posted_once_with_its_links_after_a_restart(rig, draft):
    links, button = (
        [rig.platform.link(GENERAL, rig.question.id), rig.platform.link(RANDOM, rig.source.id)],
        draft.button("post"),
    )
    assert all(link in draft.text for link in links) and not posts_in(rig, GENERAL)
    assert "no reply" in (await rig.command("why")).text
    assert "only staff" in (await press(rig, draft, button, by=MINA)).text
    await rig.say("Where do we have lunch?", by=JOON, addressed=False)
    await rig.say("At the noodle bar", by=ADA, addressed=False)
    rig.now += DAY
    await rig.restart()
    await press(rig, draft, button)
    assert "already been posted" in (await press(rig, draft, button)).text
    (post,) = posts_in(rig, GENERAL)
    assert post.request_id == rig.question.id and f"quokka [[1]]({links[1]})" in post.text and post.button("help")
    assert "posted this draft" in draft.text and "quokka" not in draft.text and not draft.buttons
    assert links[1] in (await rig.command("why")).text and "post a draft" in (await rig.command("audit")).text


@pytest.mark.parametrize("went_up", [False, True])
async def test_a_crash_after_the_press_gives_one_post_with_its_buttons(rig, draft, went_up, monkeypatch):
    monkeypatch.setattr("bot.turn.recovery.LAST_POSTS", 0)
    rig.service.scheduler.shared.queue_post = lambda *_: None
    await rig.press(draft, "post")
    if went_up:
        await rig.platform.post_with_buttons(GENERAL, "quokka", rig.question.id, 0, draft.buttons)
    rig.now += DAY
    await rig.restart()
    rig.service.scheduler.resume(GENERAL)
    await settle(rig)
    (post,) = posts_in(rig, GENERAL)
    assert post.buttons and "quokka" in post.text
    assert not await rig.store.history.find(GENERAL.session, UNSENT + rig.question.id)


async def test_an_edited_draft_is_posted_as_edited_and_becomes_an_official_answer(rig, draft):
    filled = (await rig.press(draft, "edit", check_only=True)).filled["text"]
    assert filled == f"Kindly try quokka [[1]]({rig.platform.link(RANDOM, rig.source.id)})."
    assert "official answer 1" in (await press(rig, draft, "edit", text="It is numbat.")).text
    assert [post.text for post in posts_in(rig, GENERAL)] == ["It is numbat."] and "edited" in draft.text
    prompt = await rig.ask("What is the locker code?", by=ADA)
    assert "numbat" in prompt and "quokka" not in prompt
    await rig.command("forget-me confirm", by=MINA)
    assert ASKED not in await stored_text(rig) and "numbat" in await stored_text(rig)


async def _open_a_thread(rig, place, said):
    await rig.service.edited(place, said.with_title("Help wanted"))


async def test_a_thread_that_is_opened_on_its_question_or_source_leaves_a_draft_waiting(rig, draft):
    await _open_a_thread(rig, GENERAL, rig.question)
    await _open_a_thread(rig, RANDOM, rig.source)
    await press(rig, draft, "post")
    (post,) = posts_in(rig, GENERAL)
    assert "quokka" in post.text
    await rig.command("forget-me confirm", by=JOON)
    assert "quokka" not in await stored_text(rig)


async def test_a_thread_that_is_opened_while_the_model_writes_does_not_lose_the_draft(rig, monkeypatch):
    keep = rig.store.draft_turns.keep

    async def keep_late(*arguments):
        asked = await rig.store.history.find(GENERAL.session, arguments[1].question_id)
        await _open_a_thread(rig, GENERAL, Said(asked.external_id, MINA, ASKED, asked.time))
        return await keep(*arguments)

    monkeypatch.setattr(rig.store.draft_turns, "keep", keep_late)
    await rig.say(ASKED, addressed=False)
    await settle(rig)
    (draft,) = posts_in(rig, STAFF)
    assert draft.button("post")


async def test_the_name_of_its_thread_does_not_hide_what_a_question_asks(rig):
    name = "Ticket 4821: weekend support queue, waiting for triage"
    said = Said("900", MINA, ASKED, rig.now).with_title(name)
    await rig.service.receive(Incoming(GENERAL, replace(said, naming=Naming(JOON.id, rig.now)), addressed=False))
    await settle(rig)
    assert len(posts_in(rig, STAFF)) == 1


async def test_the_report_quotes_a_rated_answer_without_its_mark(rig, draft):
    await press(rig, draft, "post")
    (post,) = posts_in(rig, GENERAL)
    reply = await rig.store.history.find(GENERAL.session, post.id)
    await rig.store.desk.rate(GENERAL.server, reply, post.id, "down", JOON.id, rig.now, tell=False)
    rig.now += 1
    report = (await rig.command("/knowledge report")).text
    assert "Kindly try quokka" in report and "An automatic" not in report


async def _answer_officially_then_open_a_thread(rig):
    await rig.command(f"/knowledge answer {ASKED} | It is numbat.")
    await _open_a_thread(rig, GENERAL, rig.question)


async def _open_a_thread_then_delete_the_source(rig):
    await _open_a_thread(rig, RANDOM, rig.source)
    await rig.service.deleted(RANDOM, [rig.source.id])


async def _close_the_source(rig):
    rig.platform.audience[RANDOM.session] = Audience(members={ADA.id: frozenset()})


async def _answer_in_its_thread(rig):
    await rig.say("Numbat", Place(f"discord:1:{rig.question.id}", GENERAL.session), JOON, addressed=False)


async def _expire(rig):
    rig.now += 8 * DAY
    await rig.store.drafts.expire(rig.now)


async def _correct_another_reply(rig):
    await rig.say("Locker code?", RANDOM, ADA)
    await rig.command("/knowledge correct last It is numbat.", RANDOM)


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda rig: rig.service.deleted(GENERAL, [rig.question.id]), "deleted"),
        (lambda rig: rig.edit(rig.question, "Never mind"), "edited"),
        (lambda rig: rig.command("forget-me confirm", by=JOON), "erased"),
        (lambda rig: rig.say("It is numbat", by=JOON, addressed=False), "answered"),
        (_answer_in_its_thread, "answered"),
        (lambda rig: rig.command(f"/knowledge ignore <@{JOON.id}>"), "ignored"),
        (lambda rig: rig.command(f"/knowledge answer {ASKED} | It is numbat."), "overruled"),
        (_correct_another_reply, "overruled"),
        (_answer_officially_then_open_a_thread, "overruled"),
        (_open_a_thread_then_delete_the_source, "deleted"),
        (_close_the_source, "no longer be shown"),
        (_expire, "expired"),
    ],
)  # fmt: skip
async def test_a_draft_that_no_longer_stands_is_not_posted_and_loses_its_text(rig, draft, change, why):
    button = draft.button("post")
    await change(rig)
    assert why in (await press(rig, draft, button)).text and not posts_in(rig, GENERAL)
    assert why in draft.text and "quokka" not in draft.text and "locker" not in draft.text and not draft.buttons
    assert change is _correct_another_reply or "Kindly" not in await stored_text(rig)


async def test_a_draft_waits_out_a_failed_look_up_of_permissions(rig):
    await rig.say(ASKED, addressed=False)
    known, rig.platform.audience = rig.platform.audience, {}
    await settle(rig)
    assert not posts_in(rig, STAFF)
    rig.platform.audience, rig.now = known, rig.now + 60
    await settle(rig)
    (draft,) = posts_in(rig, STAFF)
    rig.platform.audience = {}
    await press(rig, draft, "post")
    assert not posts_in(rig, GENERAL)
    rig.platform.audience = known
    await press(rig, draft, "post")
    assert len(posts_in(rig, GENERAL)) == 1


async def test_erasing_a_source_blanks_the_draft_with_no_press(rig, draft):
    await rig.service.deleted(RANDOM, [rig.source.id])
    await settle(rig)
    assert "quokka" not in draft.text and "quokka" not in await stored_text(rig)


async def test_no_model_is_asked_where_the_staff_channel_may_not_see_the_question(rig):
    rig.platform.audience[GENERAL.session] = Audience(members={MINA.id: frozenset()})
    await rig.say(ASKED, addressed=False)
    assert not rig.model.replies and "I write no drafts" in (await rig.command("show")).text


async def test_drafts_pause_once_the_staff_channel_refuses_one(rig):
    async def refuse(*_):
        raise CannotPostError("Missing Permissions")

    rig.platform.send = refuse
    for _ in range(2):
        await rig.say(ASKED, addressed=False)
        await settle(rig)
    assert len(rig.model.replies) == 1 and "could not post my last draft" in (await rig.command("show")).text
