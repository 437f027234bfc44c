"""`PostSender`: posts with buttons, files and pings, and what a press on one does."""

import time

import pytest

from bot.commands import spec
from bot.domain.commands import Answer, Button, File, Post
from bot.domain.errors import CannotPostError, PlatformError
from bot.domain.mentions import Mention
from bot.domain.messages import Reaction
from tests.fakes.world import button

HELP = Button("Ask a person", "/knowledge wave 7", "help", "secondary")
EDIT = Button("Edit", "/knowledge reword 7", "edit", "secondary", form=True)
CHART = File("chart.png", b"\x89PNG bars")


@pytest.fixture(autouse=True)
def hidden(monkeypatch):
    number, text = spec.Option("number", "Which one"), spec.Option("text", "The answer")
    for name, options in (("wave", (number,)), ("reword", (number, text))):
        command = spec.Command(name, "Try", options, slash="knowledge", hidden=True)
        monkeypatch.setitem(spec.DECLARED, command.words, (command, None))


async def sent(rig, place, post, key="draft7"):
    return rig.fake.messages[await rig.sender.send(rig.place(place), post, key)]


async def test_a_reply_keeps_its_buttons_until_it_is_edited(rig, asked):
    place, request = asked
    post = rig.fake.messages[await rig.sender.post_with_buttons(place, f"Hi {rig.pings}", request, 0, [HELP])]
    assert button(post, "help") and not post.pings and await rig.sender.find_posts(place, request) == [post.id]
    assert await rig.sender.edit(place, post.id, "Corrected")
    assert not button(post) and post.text == "Corrected"


async def test_a_post_pings_exactly_those_whom_it_names(rig):
    role = rig.fake.role("Helpers", [rig.joon])
    pings = (Mention("member", rig.ada.id, "@Ada"), Mention("role", role, "@Helpers"))
    post = await sent(rig, rig.thread(), Post(f"Help {rig.pings} <@{rig.mina.id}>", pings=pings))
    assert post.pings == {rig.ada.id, role}


async def test_a_post_is_found_by_its_key_and_is_neither_a_reply_nor_chat(rig):
    thread, since, sender = rig.thread(), time.time(), rig.sender
    place, request = rig.place(thread), rig.fake.say(thread, rig.mina, "Hello", "bot").id
    call = Post("Somebody is needed", pings=(Mention("member", rig.ada.id),), reply_to=request)
    with rig.losing_an_answer(), pytest.raises(PlatformError) as raised:
        await sender.send(place, call, "call1")
    assert not isinstance(raised.value, CannotPostError)
    lost, reply = rig.fake.posts[-1].id, await sender.post(place, "Hi", request, 0)
    posts = [lost, await sender.send(place, Post("Somebody else is needed"), "call2")]
    rig.fake.say(thread, rig.joon, rig.fake.posts[-1].text)
    assert await sender.replace(place, posts[1], Post("Nobody is needed"))
    await rig.stop()
    await rig.start()
    assert [await rig.sender.find(place, key, since) for key in ("call1", "call2", "call3")] == [*posts, None]
    assert await rig.sender.find_posts(place, request) == [reply]
    last = rig.fake.say(thread, rig.joon, "Bye")
    read = [*await rig.reader.thread_start(place, last.id, 20), *(await rig.reader.latest(place, 20)).messages]
    assert {said.id for said in read if said.author.is_self} == {reply}


async def test_replacing_a_post_takes_its_buttons_and_pings_nobody(rig):
    post, place = await sent(rig, rig.general, Post("A draft", (HELP, EDIT))), rig.place(rig.general)
    assert await rig.sender.replace(place, post.id, Post(f"Gone {rig.pings}", (EDIT,)))
    assert "Gone" in post.text and "A draft" not in post.text and not post.pings
    assert button(post, "edit") and not button(post, "help")
    rig.fake.delete(post)
    assert await rig.sender.replace(place, post.id, Post("Again")) is False


async def test_a_post_and_a_commands_answer_bring_their_image(rig):
    await sent(rig, rig.general, Post("This week", files=(CHART,)))
    rig.core.answer = Answer("This month", files=(CHART,))
    rig.fake.command(rig.general, rig.ada, "show", {})
    await rig.until(lambda: [name for post in rig.fake.posts for name in post.file_names] == [CHART.name] * 2)


@pytest.mark.parametrize("in_thread", [False, True])
async def test_a_press_after_a_restart_is_answered_to_the_presser_and_leaves_the_post(rig, in_thread):
    place = rig.thread() if in_thread else rig.general
    post = await sent(rig, place, Post("An answer", (EDIT, HELP)))
    await rig.stop()
    await rig.start()
    rig.fake.press(post, rig.mina, "help")
    _, answer = await rig.posted(2)
    [call] = rig.seen["command"]
    assert (call.words, call.pressed, call.caller.id) == (HELP.words, post.id, rig.mina.id)
    assert call.place == rig.place(place) and not call.is_admin
    assert answer.only_for is rig.mina and len(post.drafts) == 1 and not post.deleted


async def test_a_button_opens_a_filled_form_that_outlives_a_restart(rig):
    post = await sent(rig, rig.general, Post("A draft", (HELP, EDIT)))
    rig.core.refusal = Answer("", filled={"text": "Restart it."})
    rig.fake.press(post, rig.ada, "edit")
    [form] = await rig.until(lambda: rig.fake.forms)
    [check] = rig.seen.pop("command")
    assert (form.fields, form.filled) == (["text"], {"text": "Restart it."})
    assert (check.check_only, check.words, check.pressed) == (True, EDIT.words, post.id)
    await rig.stop()
    await rig.start()
    rig.fake.submit(form, text="Reinstall it.")
    _, answer = await rig.posted(2)
    [call] = rig.seen["command"]
    assert (call.words, call.options["text"], call.pressed) == (EDIT.words, "Reinstall it.", post.id)
    assert answer.only_for is rig.ada and len(post.drafts) == 1


async def test_somebody_who_may_not_use_a_button_gets_no_form(rig):
    post, rig.core.refusal = await sent(rig, rig.general, Post("A draft", (EDIT,))), Answer("Only staff can.")
    rig.fake.press(post, rig.joon, "edit")
    _, answer = await rig.posted(2)
    assert (answer.text, answer.only_for, rig.fake.forms) == ("Only staff can.", rig.joon, [])


async def test_a_rating_of_the_bots_own_post_is_reported(rig, asked):
    post = rig.fake.messages[await rig.sender.post(asked[0], "Hi", asked[1], 0)]
    rig.fake.react(post, rig.mina, "👎")
    [(_, post_id, reaction, added)] = await rig.until(lambda: rig.seen["reacted"])
    assert (post_id, reaction, added) == (post.id, Reaction("down", rig.mina.id), True)
