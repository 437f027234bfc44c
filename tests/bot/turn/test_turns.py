"""Who is answered, in what order, and what happens when things go wrong."""

import asyncio
from dataclasses import replace

import pytest

from bot.domain import limits, notices
from bot.domain.errors import CannotPostError, ModelError, PlatformError
from bot.domain.messages import Attachment, Author, Incoming
from bot.domain.model_calls import Completion
from bot.domain.places import Place
from bot.turn.origins import EXPIRY
from tests.fakes.adapter_rig import until
from tests.fakes.rig import GENERAL, JOON, MINA, RANDOM, THREAD, Rig, text_of

ELSEWHERE = Place("discord:2:20")


def hold_replies(rig, draft=""):
    """The model answers with the new message once the returned event is set."""
    gate = asyncio.Event()

    async def reply(request):
        if draft:
            rig.model.on_text(draft)
        await gate.wait()
        return "Re " + request.messages[-1].content.rpartition(": ")[2]

    rig.model.reply = reply
    return gate


def file(name, data, media_type=""):
    async def read():
        if data is None:
            raise PlatformError("gone")
        return data

    return Attachment(name, media_type, len(data or b""), read)


async def test_a_reply_is_stored_under_the_name_of_the_bots_account():
    async with Rig() as rig:
        rig.platform.own_name = lambda server: "Archie"
        await rig.say("Hello")
        entries, _ = await rig.core.store.history.page(GENERAL.session, (0, 0), 10)
        assert [entry.said.author.name for entry in entries] == [MINA.name, "Archie"]


async def test_one_session_takes_turns_in_order_while_others_go_on():
    async with Rig(default_strategy="buffer") as rig:
        gate = hold_replies(rig)
        for text, place in (("one", GENERAL), ("two", GENERAL), ("other", RANDOM), ("three", GENERAL)):
            await rig.send(text, place)
        await until(lambda: len(rig.model.replies) == 2)
        gate.set()
        await rig.service.idle()
        assert [text for text in rig.posted if "other" not in text] == ["Re one", "Re two", "Re three"]
        assert "two" not in text_of(rig.model.replies[0])
        earlier = [message.content for message in rig.model.replies[-1].messages[1:-1]]
        assert earlier == ["Mina: one", "Re one", "Mina: two", "Re two"]


async def test_follow_ups_are_for_those_answered_in_a_thread_that_is_not_muted():
    async def answered(rig, place=THREAD, by=MINA, for_others=False):
        before = len(rig.posted)
        await rig.service.receive(Incoming(place, rig.said("And?", by), False, for_others))
        await rig.service.idle()
        return len(rig.posted) > before

    async with Rig() as rig:
        assert not await answered(rig)
        await rig.say("Hello", THREAD)
        await rig.say("Hello")
        assert await answered(rig)
        assert not any(
            [await answered(rig, GENERAL), await answered(rig, for_others=True), await answered(rig, by=JOON)]
        )
        await rig.command("mute", THREAD, JOON)
        assert not await answered(rig)
        await rig.ask("A mention still works", THREAD)
        await rig.command("unmute", THREAD, JOON)
        assert await answered(rig)
        await rig.command("set follow-up off")
        assert not await answered(rig)


@pytest.mark.parametrize(
    ("variables", "silent"),
    [({"allowed_servers": "2"}, GENERAL), ({"dms": "off"}, Place("discord:dm:5"))],
)
async def test_the_bot_neither_answers_nor_stores_where_the_operator_forbids_it(variables, silent):
    async with Rig(**variables) as rig:
        await rig.say("Hello", silent)
        await rig.say("Hello", ELSEWHERE)
        assert [post.place for post in rig.platform.posts.values()] == [ELSEWHERE]
        assert await rig.store.history.held([silent.session]) == (0, 0)
        assert "operator" in (await rig.command("show", silent)).text


async def test_respond_off_silences_a_channel_and_its_threads():
    async with Rig() as rig:
        await rig.command("set respond off channel")
        await rig.say("Hello", THREAD)
        assert rig.posted == [] and await rig.store.history.held([THREAD.session]) == (0, 0)


async def test_a_member_past_their_rate_is_told_once_and_others_are_answered():
    async with Rig(default_member_rate=2) as rig:
        for _ in range(5):
            await rig.say("Hello")
        await rig.say("Hello", by=JOON)
        rig.now += 60
        await rig.say("Hello")
        assert rig.posted == ["Noted.", "Noted.", notices.too_fast(2), "Noted.", "Noted."]


async def test_replies_and_background_work_share_one_daily_budget():
    async with Rig(default_strategy="summary", default_tokens=20, default_daily_tokens=1000) as rig:
        rig.model.derive = lambda request: Completion("They talked.", 990, 10)
        await rig.say("A line that is long enough to overflow the limit by itself, and then some")
        await rig.work()
        await rig.say("Another line that is long enough to overflow the limit by itself, and then some")
        await rig.work()
        assert "budget of 1,000 tokens" in rig.posted[-1]
        assert (len(rig.model.replies), len(rig.model.background)) == (1, 1)
        await rig.ask(place=ELSEWHERE)
        rig.now += 86_400
        await rig.ask()


async def test_calls_made_at_once_cannot_each_take_the_last_of_the_budget():
    async with Rig(default_daily_tokens=900) as rig:
        gate = hold_replies(rig)
        for channel in range(5):
            await rig.send("Hello", Place(f"discord:1:{channel}"))
        await until(lambda: len(rig.posted) == 4)
        gate.set()
        await rig.service.idle()
        assert len(rig.model.replies) == 1


async def test_a_full_queue_sheds_load_with_a_word(monkeypatch):
    monkeypatch.setattr(limits, "SESSION_QUEUE", 3)
    async with Rig() as rig:
        gate = hold_replies(rig)
        for number in range(5):
            await rig.send(f"n{number}")
        gate.set()
        await rig.service.idle()
        assert rig.posted == [notices.BUSY] * 2 + ["Re n0", "Re n1", "Re n2"]
        assert rig.service.scheduler.waiting == 0


async def test_a_quiet_server_does_not_wait_behind_a_busy_one():
    async with Rig(concurrency=1) as rig:
        gate = hold_replies(rig)
        for channel in range(8):
            await rig.send("busy", Place(f"discord:1:{channel}"))
        await rig.send("quiet", ELSEWHERE)
        await until(lambda: ELSEWHERE.server in rig.service.scheduler.shared.gate._queues)
        gate.set()
        await rig.service.idle()
        assert rig.posted.index("Re quiet") <= 2


async def test_an_oversized_message_is_refused_and_not_stored():
    async with Rig() as rig:
        await rig.say("x" * (limits.MESSAGE_CHARACTERS + 1))
        assert rig.posted == [notices.TOO_LARGE] and await rig.store.history.held([GENERAL.session]) == (0, 0)


@pytest.mark.parametrize(
    ("error", "told"), [(ModelError("its key was refused"), "key was refused"), (KeyError("x"), "my side")]
)
async def test_a_failure_replaces_the_draft_with_a_notice_and_leaves_the_history_usable(error, told):
    async def fail(request):
        rig.model.on_text("Half an ans")
        await until(lambda: rig.posted)
        raise error

    async with Rig() as rig:
        rig.model.reply = fail
        await rig.say("The code is 4821")
        assert len(rig.posted) == 1 and told in rig.posted[0]
        rig.model.reply = lambda request: "Noted."
        prompt = await rig.ask()
        assert "4821" in prompt and told not in prompt and "Half" not in prompt


async def test_editing_a_request_changes_the_answer_under_way():
    async with Rig() as rig:
        gate = hold_replies(rig, "Thinking")
        said = await rig.send("Monday")
        await until(lambda: rig.posted)
        await rig.edit(said, "Friday")
        await until(lambda: len(rig.model.replies) == 2)
        gate.set()
        await rig.service.idle()
        assert rig.posted == ["Re Friday"]


async def test_deleting_a_request_stops_its_answer_and_takes_the_draft_away():
    async with Rig() as rig:
        hold_replies(rig, "Thinking")
        said = await rig.send("Oops")
        await until(lambda: rig.posted)
        await rig.service.deleted(GENERAL, [said.id])
        await rig.service.idle()
        assert rig.posted == []


async def test_a_reply_that_a_moderator_deletes_while_it_grows_is_not_remembered():
    async with Rig() as rig:
        gate = hold_replies(rig, "Thinking")
        await rig.send("rude")
        await until(lambda: rig.posted)
        rig.platform.posts.clear()
        gate.set()
        await rig.service.idle()
        assert rig.posted == [] and "Re rude" not in await rig.ask()


async def test_a_post_whose_answer_was_lost_is_not_sent_again():
    async with Rig() as rig:
        post = rig.platform.post

        async def post_and_time_out(*arguments):
            await post(*arguments)
            raise PlatformError("timed out")

        rig.platform.post = post_and_time_out
        await rig.say("Hello")
        assert rig.posted == ["Noted."] and len(rig.model.replies) == 1


async def test_a_channel_where_the_bot_may_not_post_costs_one_log_line(caplog):
    async def refuse(*_):
        raise CannotPostError("the Send Messages permission is missing")

    async with Rig() as rig:
        rig.platform.post = refuse
        await rig.say("Hello")
        assert caplog.text.count("Send Messages") == 1
        assert await rig.store.turns.next(GENERAL.session) is None


@pytest.mark.parametrize(("gap", "final"), [(5, "Re hello"), (EXPIRY + 5, notices.EXPIRED)])
async def test_a_turn_cut_off_by_a_stop_ends_in_its_own_draft(tmp_path, gap, final):
    async with Rig(tmp_path / "db") as rig:
        gate = hold_replies(rig, "Thinking")
        rig.platform.history[GENERAL.session] = [await rig.send("hello")]
        await until(lambda: rig.posted)
        await rig.restart()
        rig.now += gap
        gate.set()
        await rig.service.connected("discord", [GENERAL.server])
        await rig.service.idle()
        assert rig.posted == [final]


async def test_the_message_replied_to_is_in_the_prompt_whatever_the_strategy():
    async with Rig(default_strategy="window", default_k=0) as rig:
        quoted = rig.said("Ship it by EOD", JOON)
        assert "[In reply to] Joon: Ship it by EOD" in await rig.ask("What does this mean?", quoted=quoted)


@pytest.mark.parametrize("strategy", ["hybrid", "window", "graph", "vector"])
async def test_joining_a_thread_late_reads_its_root_even_from_another_app(strategy):
    async with Rig(default_strategy=strategy) as rig:
        root = replace(rig.said("Build 412 failed", Author("9", "CI", is_bot=True)), id="12")
        chat = [rig.said(f"Reply {n} " + "and so on " * 20, JOON) for n in range(45)]
        rig.platform.history[THREAD.session] = [root, rig.said("!memory show"), *chat]
        prompt = await rig.ask("Why?", THREAD)
        assert "CI: Build 412 failed" in prompt and "Reply 44" in prompt and "Reply 40" in prompt
        assert (await rig.store.history.held([THREAD.session]))[0] == 48


async def test_a_mention_with_no_text_is_answered():
    async with Rig() as rig:
        assert "no text" in await rig.ask("")


async def test_text_files_are_read_images_are_shown_and_the_rest_is_named():
    files = (
        file("notes.txt", "héllo\r\nworld".encode("utf-16")),
        file("cat.png", b"\x89PNG", "image/png"),
        file("deck.pptx", b"PK", "application/vnd.openxmlformats-officedocument.presentationml.presentation"),
        file("huge.log", b"x" * (limits.TEXT_FILE_BYTES + 1)),
        file("lost.md", None),
        file("fake.txt", bytes(range(256))),
    )
    async with Rig() as rig:
        prompt = await rig.ask("See these", attachments=files)
        assert "[attached file: notes.txt]\nhéllo\nworld" in prompt
        assert all(f"[unread file: {name}" in prompt for name in ("deck.pptx", "huge.log", "lost.md", "fake.txt"))
        assert [image.data for image in rig.model.replies[-1].messages[-1].images] == [b"\x89PNG"]
        rig.model.sees = False
        assert "[unread file: cat.png" in await rig.ask("And this", attachments=files[1:2])
        assert not rig.model.replies[-1].messages[-1].images


async def test_many_growing_replies_share_the_platforms_edit_limit():
    async with Rig() as rig:
        rig.platform.edits_per_second = 0.01
        gate = hold_replies(rig, "Thinking")
        for channel in range(30):
            await rig.send("hello", Place(f"discord:1:{channel}"))
        await until(lambda: rig.service.scheduler.shared.pacer.interval(rig.platform) == 30 / 0.01)
        assert 1 <= len(rig.posted) <= 4
        gate.set()
        await rig.service.idle()
        assert rig.posted == ["Re hello"] * 30


async def test_text_that_no_database_takes_is_stored_all_the_same():
    async with Rig() as rig:
        await rig.say("a\0b \ud800 '); DROP TABLE log; -- <|endoftext|>", by=Author("8", "\0"))
        assert "a\ufffdb \ufffd '); DROP TABLE log; -- <|endoftext|>" in await rig.ask()


async def test_a_pipe_into_the_terminal_is_not_rate_limited_unless_somebody_asks_for_that():
    async with Rig(default_member_rate="") as rig:
        assert "- member-rate: 20" in (await rig.command("show")).text
        assert "- member-rate: off" in (await rig.command("show", Place("terminal:local:default"))).text


async def test_a_call_that_is_cancelled_is_charged_and_a_new_time_zone_brings_no_new_budget():
    async with Rig(default_daily_tokens=900) as rig:
        hold_replies(rig)
        said = await rig.send("Oops")
        await until(lambda: rig.model.replies)
        await rig.service.deleted(GENERAL, [said.id])
        await rig.command("set timezone Pacific/Pago_Pago")
        await rig.say("Again")
        assert "budget" in rig.posted[-1]


async def test_a_refused_message_is_never_answered_but_may_be_quoted():
    async with Rig(default_member_rate=1) as rig:
        await rig.say("Hello")
        refused = await rig.say("Where is the mill?")
        rig.now += 60
        await rig.service.receive(Incoming(GENERAL, refused, True))
        assert "Where is the mill?" in await rig.ask("Try now", quoted=refused)
        assert len(rig.model.replies) == 2


async def test_a_command_without_a_mention_reaches_neither_the_model_nor_the_history():
    async with Rig() as rig:
        await rig.say("Hello", THREAD)
        await rig.say("!memory forget-me confirm", THREAD, addressed=False)
        assert rig.posted[-1] == notices.MENTION_ME and "forget-me" not in await rig.ask(place=THREAD)


async def test_a_reply_that_moderation_blocks_gets_a_notice_and_is_not_remembered():
    async with Rig() as rig:
        post = rig.platform.post

        async def moderated(place, text, *rest):
            if "rude" in text:
                raise CannotPostError("blocked by AutoMod")
            return await post(place, text, *rest)

        rig.platform.post, rig.model.reply = moderated, lambda request: "A rude word"
        await rig.say("Hello")
        assert rig.posted == [notices.NOT_ALLOWED] and "rude" not in await rig.ask()


async def test_a_thread_on_the_bots_own_reply_keeps_its_root():
    async with Rig(default_strategy="buffer") as rig:
        rig.model.reply = lambda request: "Take the north path." if len(rig.model.replies) == 1 else "Noted."
        await rig.say("Which way?")
        thread = Place(f"discord:1:{next(iter(rig.platform.posts))}", GENERAL.session)
        assert all(["north path" in await rig.ask("Why?", thread) for _ in range(2)])


async def test_a_thread_root_deleted_while_offline_is_forgotten():
    async with Rig(default_strategy="buffer") as rig:
        rig.platform.history[THREAD.session] = [replace(rig.said("The code is 4821", JOON), id="12")]
        rig.platform.history[THREAD.session] = [await rig.say("Why?", THREAD)]
        assert "4821" in text_of(rig.model.replies[-1])
        await rig.reconnect()
        assert "4821" not in await rig.ask(place=THREAD)


async def test_a_reply_goes_with_a_word_that_was_rare_when_it_was_written():
    async with Rig(default_strategy="buffer") as rig:
        first = await rig.say("my code is zanzibar")
        rig.model.reply = lambda request: "You said zanzibar" if len(rig.model.replies) == 2 else "Noted."
        await rig.say("Which?")
        for said in [first, *[await rig.say("zanzibar", by=JOON) for _ in range(3)]]:
            await rig.service.deleted(GENERAL, [said.id])
        assert "zanzibar" not in await rig.ask()


async def test_an_opted_out_members_waiting_request_is_dropped_by_a_delete_and_owned_up_to_at_a_stop():
    async with Rig() as rig:
        await rig.command("opt-out", by=MINA)
        hold_replies(rig)
        _, deleted, waiting = await rig.send("first", by=JOON), await rig.send("oops"), await rig.send("hello")
        await rig.service.deleted(GENERAL, [deleted.id])
        await rig.service.stop(0.01)
        assert [(p.request_id, p.text) for p in rig.platform.posts.values()] == [(waiting.id, notices.STOPPING)]
