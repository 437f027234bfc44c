"""What staff and solutions need of a platform: rights, mentions, reactions, a message's menu and DMs."""

import time

import pytest

from bot.commands import spec
from bot.domain.commands import Answer
from bot.domain.mentions import Mention
from bot.domain.messages import Reaction


@pytest.fixture(autouse=True)
def in_menu(monkeypatch):
    link, text, why = (
        spec.Option("link", "A message"),
        spec.Option("text", "Words"),
        spec.Option("why", "Why", required=False),
    )
    for name, options in (("flag", (link, why)), ("amend", (link, text, why))):
        command = spec.Command(name, "Try", options, slash="knowledge", menu=name.capitalize())
        monkeypatch.setitem(spec.DECLARED, command.words, (command, None))


async def test_peoples_reactions_are_reported_as_they_come_and_go(rig):
    fake, message = rig.fake, rig.fake.say(rig.general, rig.mina, "Restart it")
    fake.react(message, fake.bot, "✅")
    for emoji, added in (("✅", True), ("👍", True), ("👎", True), ("✅", False)):
        fake.react(message, rig.ada, emoji, added)
    await rig.until(lambda: len(rig.seen["reacted"]) >= 4)
    assert rig.seen["reacted"] == [
        (rig.place(rig.general), message.id, Reaction(kind, rig.ada.id), added)
        for kind, added in (("solution", True), ("up", True), ("down", True), ("solution", False))
    ]


async def test_the_past_comes_with_who_marked_a_solution(unstarted):
    rig = unstarted
    marked, liked = (rig.fake.past(rig.general, rig.mina, "Restart it", age) for age in (200, 100))
    marked.reactions["✅"], liked.reactions["👍"] = [rig.ada, rig.fake.bot], [rig.ada]
    await rig.start()
    page = await rig.reader.read_past(rig.place(rig.general), 0, time.time(), "", archived=False)
    assert [one.reactions for one in page.messages] == [(Reaction("solution", rig.ada.id),), ()]


async def test_rights_and_roles_are_looked_up_once(rig):
    role = rig.fake.role("Helpers", [rig.mina])
    await rig.flush()
    ids = [rig.ada.id, rig.mina.id, rig.joon.id]
    found = await rig.reader.members(rig.server, ids, [role])
    assert [(found[one].is_admin, role in found[one].roles) for one in ids] == [
        (True, False),
        (False, True),
        (False, False),
    ]
    requests = rig.fake.requests.total()
    assert await rig.reader.members(rig.server, ids, [role]) == found and rig.fake.requests.total() == requests
    known = rig.reader.known_members(rig.server)
    assert known[rig.ada.id].is_admin and role in known[rig.mina.id].roles and rig.joon.id not in known


@pytest.mark.parametrize("typed", [False, True])
async def test_a_command_keeps_the_ids_of_its_mentions(rig, typed):
    text = f"<@{rig.joon.id}> <#{rig.random.id}>"
    if typed:
        rig.fake.say(rig.general, rig.ada, f"!knowledge amend here {text}", "bot")
    else:
        rig.fake.command(rig.general, rig.ada, "amend", {"link": "here", "text": text}, "knowledge")
    [call] = await rig.until(lambda: rig.seen["command"])
    assert call.words.startswith("/knowledge amend")
    assert call.mentions == (Mention("member", rig.joon.id), Mention("channel", rig.random.id))
    assert " ".join(one.text for one in call.mentions) in (call.options["text"] if call.options else call.words)


async def test_a_menu_entry_that_needs_only_its_message_runs_at_once(rig):
    message = rig.fake.say(rig.thread(), rig.mina, "Restart it")
    rig.fake.menu(message, rig.joon, "Flag")
    [post] = await rig.posted()
    [call] = rig.seen["command"]
    assert (call.words, call.caller.id, call.place) == ("/knowledge flag", rig.joon.id, rig.place(message.place))
    assert rig.fake.link(message) in call.options["link"] and post.only_for is rig.joon and not rig.fake.forms


async def test_a_form_asks_for_the_rest_and_outlives_a_restart(rig):
    message = rig.fake.unheard(rig.general, rig.fake.bot, "Restart it")
    rig.fake.menu(message, rig.ada, "Amend")
    [form] = await rig.until(lambda: rig.fake.forms)
    assert form.fields == ["text"] and all(call.check_only for call in rig.seen.pop("command"))
    await rig.stop()
    await rig.start()
    rig.fake.submit(form, text="Reinstall it.\nThen restart.")
    [post] = await rig.posted()
    [call] = rig.seen["command"]
    assert (call.words, call.is_admin, call.options["text"]) == (
        "/knowledge amend",
        True,
        "Reinstall it.\nThen restart.",
    )
    assert rig.fake.link(message) in call.options["link"] and post.only_for is rig.ada


async def test_somebody_who_may_not_run_a_command_is_told_so_and_gets_no_form(rig):
    rig.core.refusal = Answer("Only staff can.")
    rig.fake.menu(rig.fake.say(rig.general, rig.mina, "Restart it"), rig.joon, "Amend")
    [post] = await rig.posted()
    assert (post.text, post.only_for, rig.fake.forms) == ("Only staff can.", rig.joon, [])


async def test_one_member_can_be_told_something_alone(rig):
    if rig.fake.name == "slack":
        pytest.skip("Slack names no deleter, so there is nobody to tell")
    await rig.sender.tell(rig.server, rig.ada.id, f"A hint for {rig.pings}")
    [post] = await rig.posted()
    assert post.place is rig.fake.dm(rig.ada) and "A hint" in post.text and not post.pings
