"""Rights, user groups, reactions and forms, where Slack differs from the other platforms."""

import pytest

from adapters.slack import doctor, people
from bot.commands.spec import command_of
from bot.domain.audience import Membership
from bot.domain.messages import Reaction
from tests.adapters.slack.test_commands import answered
from tests.fakes.adapter_rig import until
from tests.fakes.fake_slack import SCOPES
from tests.fakes.slack_rig import SlackRig

OLD_SCOPES = SCOPES.replace("reactions:read,", "").replace("usergroups:read,", "")


async def test_only_an_active_person_of_this_workspace_has_rights_or_groups(rig, slack, monkeypatch):
    others = [slack.outsider("Olu", admin=True), slack.member("Gone", admin=True), slack.member("App", admin=True)]
    slack.extras[others[1].id]["deleted"] = slack.extras[others[2].id]["is_bot"] = True
    group = slack.role("mods", [rig.mina, *others])
    nobody = dict.fromkeys([rig.joon.id, "U404", *(one.id for one in others)], Membership())
    expected = nobody | {rig.ada.id: Membership(is_admin=True), rig.mina.id: Membership(roles=frozenset({group}))}
    assert await rig.reader.members(rig.server, [*expected, "B1"], [group]) == expected
    calls = len(slack.calls)
    assert await rig.reader.members(rig.server, expected, [group]) == expected
    assert rig.reader.known_members(rig.server).items() <= expected.items()
    assert len(slack.calls) == calls

    slack.groups[group], rig.ada.admin = [], False
    slack.emit({"type": "subteam_members_changed", "subteam_id": group})
    await rig.flush()
    monkeypatch.setattr(people, "FRESH_SECONDS", 0)
    slack.faults["users.info"] = [500]
    assert await rig.reader.members(rig.server, [rig.ada.id], [group]) == {}
    assert not {rig.mina.id, rig.ada.id} & rig.reader.known_members(rig.server).keys()


@pytest.mark.parametrize(("page_size", "calls", "told"), [(1000, 1, 60), (10, 31, 36)])
async def test_the_rights_of_many_authors_cost_few_calls(rig, slack, page_size, calls, told):
    ids = [slack.member(f"M{number}").id for number in range(60)]
    slack.page_size, before = page_size, len(slack.calls)
    assert len(await rig.reader.members(rig.server, ids, [])) == told
    assert len(slack.calls) - before == calls


async def test_an_app_from_an_older_manifest_works_and_says_what_it_lacks(rig, slack, caplog):
    slack.scopes, group = OLD_SCOPES, slack.role("mods", [rig.mina])
    for _ in range(3):
        assert await rig.reader.members(rig.server, [rig.mina.id], [group]) == {rig.mina.id: Membership()}
    assert (len(slack.called("usergroups.users.list")), caplog.text.count("usergroups:read")) == (1, 1)
    _, post = await answered(rig, lambda: slack.command(rig.general, rig.ada, f"set staff <!subteam^{group}>", {}))
    assert "usergroups:read" in post.text
    *_, scopes = await doctor.check(rig.config)
    assert scopes.ok and scopes.warning
    assert all(word in scopes.detail for word in ("reactions:read", "usergroups:read", "shortcuts", "!knowledge"))


async def test_only_members_read_a_place_that_is_known_not_to_be_shared(rig, slack):
    pending, failing = slack.channel("soon"), slack.channel("failing")
    slack.extras[pending.id]["is_pending_ext_shared"], slack.faults["conversations.info"] = True, [500]
    places = {
        failing: False, rig.thread(): True, slack.dm(rig.mina): True,
        slack.shared_channel("partners"): False, pending: False, slack.dm(slack.outsider("Olu")): False,
    }  # fmt: skip
    assert {place: await rig.reader.only_members(rig.place(place)) for place in places} == places


async def test_a_command_keeps_the_ids_of_its_mentions(rig, slack):
    group, hidden = slack.role("mods", []), slack.channel("hr", readers=[rig.joon])
    text = f"set staff <@{rig.mina.id}|mina> <!subteam^{group}|@mods> <#{rig.random.id}> <#{hidden.id}>"
    call, _ = await answered(rig, lambda: slack.command(rig.general, rig.ada, text, {}))
    assert call.words == "set staff " + " ".join(one.text for one in call.mentions)
    assert [(one.kind, one.id, one.text, one.known) for one in call.mentions] == [
        ("member", rig.mina.id, "@Mina", True),
        ("role", group, "@mods", True),
        ("channel", rig.random.id, "#random", True),
        ("channel", hidden.id, "#private-channel", False),
    ]


async def test_a_reaction_counts_under_any_of_its_names_and_a_thumb_costs_no_look_up(rig, slack):
    message = slack.say(rig.thread(), rig.joon, "Try this")
    for name in ("👍🏽", "thumbsdown", "🎉"):
        slack.react(message, rig.mina, name)
    await rig.flush()
    assert [seen[:3] for seen in rig.seen["reacted"]] == [
        (rig.place(rig.general), message.id, Reaction(kind, rig.mina.id)) for kind in ("up", "down")
    ]
    assert rig.mina.id not in [call["user"] for call in slack.called("users.info")]


async def test_another_process_can_take_a_forms_submission(slack):
    async with SlackRig(slack).running() as rig:
        reply = slack.say(rig.thread(), slack.bot, "Wrong")
        slack.menu(reply, rig.ada, command_of("/knowledge correct").menu)
        (form,) = await until(lambda: slack.forms)
    async with SlackRig(slack).running() as other:
        call, post = await answered(other, lambda: slack.submit(form, text="a &lt; `b | c`"))
    assert (call.words, call.place, call.is_admin) == ("/knowledge correct", rig.place(reply.place), True)
    assert call.options == {"link": slack.pasted(reply).partition("&")[0], "text": "a &lt; `b | c`"}
    assert (post.place, post.only_for) == (reply.place, rig.ada)
