"""Members' rights, reactions, the Solved tag and the audit log."""

import asyncio
import math
from unittest.mock import AsyncMock

import discord
import pytest

from adapters.discord import members
from bot.domain.audience import Membership
from bot.domain.errors import PlatformError
from bot.domain.mentions import Mention
from bot.domain.messages import Reaction
from tests.fakes import fake_discord as wire


async def rights(rig, member):
    return (await rig.reader.members(rig.server, [member.id], ())).get(member.id)


async def test_a_speakers_rights_cost_no_request_and_follow_what_the_role_allows(live):
    role = live.fake.role("Helpers", [live.mina])
    await live.ask("Hello")
    for granted, expected in ((0, (False, False)), (wire.MANAGE_MESSAGES, (False, True)), (1 << 3, (True, True))):
        live.fake.set_permissions(role, granted)
        await live.flush()
        known = live.reader.known_members(live.server)[live.mina.id]
        assert known == await rights(live, live.mina) == Membership(*expected, frozenset({role}))
    assert not live.fake.requests[wire.FIND_MEMBERS]


async def test_the_owner_is_an_admin_and_apps_webhooks_and_those_who_left_are_nothing(live):
    fake = live.fake
    owner, app, gone = fake.member("Owner"), fake.member("App", admin=True, bot=True), fake.member("Gone", admin=True)
    del fake.members[gone.id]
    fake.dispatch("GUILD_UPDATE", fake._guild_json(fake.server) | {"owner_id": owner.id})
    await live.flush()
    assert live.reader.known_members(live.server)[owner.id].is_admin
    found = await live.reader.members(live.server, [owner.id, app.id, gone.id, "imported", "9" * 20], ())
    assert found == {owner.id: Membership(True, True), app.id: Membership(), gone.id: Membership()}
    assert await live.reader.members("discord:dm:1", [owner.id], ()) == {}


@pytest.mark.parametrize("answered", [True, False])
async def test_a_right_that_was_taken_away_lapses_within_five_minutes(live, monkeypatch, answered):
    assert (await rights(live, live.ada)).is_admin
    live.ada.admin, cache = False, live.platform._members._fresh
    cache.expire(cache.timer() + 300)
    if not answered:  # discord.py gives this when a session ends.
        monkeypatch.setattr(discord.Guild, "query_members", AsyncMock(return_value=[]))
    assert await rights(live, live.ada) == (Membership() if answered else None)
    assert live.ada.id not in live.reader.known_members(live.server)


async def test_a_hundred_members_take_one_request_that_callers_share(live):
    crowd = [live.fake.member("Somebody").id for _ in range(2 * members._AT_ONCE)]
    lists = await asyncio.gather(*(live.reader.members(live.server, crowd, ()) for _ in range(3)))
    assert [list(found) for found in lists] == [crowd] * 3
    assert live.fake.requests[wire.FIND_MEMBERS] == 2


async def test_a_crowd_does_not_push_a_quiet_moderator_out_of_the_known(live, monkeypatch):
    monkeypatch.setattr(members, "_KNOWN_IN_GUILD", 3)
    speakers = [live.fake.member("Sol", moderator=True), *(live.fake.member("Somebody") for _ in range(4))]
    live.fake.role("Members", speakers)
    for member in speakers:
        live.fake.say(live.general, member, "Hello")
    await live.flush()
    known = live.reader.known_members(live.server)
    assert [member.id in known for member in speakers] == [True, False, False, True, True]


async def test_only_this_servers_roles_are_known_and_everybody_or_code_is_no_mention(live):
    role = live.fake.role("Helpers", [])
    text = f"<@&{role}> <@&{live.fake.server}> <@&5> `<@6>`"
    live.fake.command(live.general, live.ada, "set", {"setting": "staff", "value": text})
    [call] = await live.until(lambda: live.seen["command"])
    assert call.mentions == (Mention("role", role), Mention("role", "5"))
    assert [(one.text, one.known) for one in call.mentions] == [("@Helpers", True), ("@unknown-role", False)]


async def test_skin_tones_count_other_emoji_and_apps_do_not_and_both_clearings_are_reported(live):
    fake, thread = live.fake, live.thread()
    message, place = fake.say(thread, live.mina, "Restart it"), live.place(thread)
    fake.archive(thread)
    for member, emoji in ((live.ada, "👍🏽"), (live.ada, "🎉"), (fake.member("App", bot=True), "✅")):
        fake.react(message, member, emoji)
    for emoji in ("🎉", "✅", None):
        fake.clear_reactions(message, emoji)
    await live.flush(thread)
    assert live.seen["reacted"] == [(place, message.id, Reaction("up", live.ada.id), True)]
    assert live.seen["reactions_cleared"] == [(place, message.id, "solution"), (place, message.id, None)]


async def test_only_a_marked_message_of_the_past_costs_a_request_and_its_failure_fails_the_page(live, monkeypatch):
    for age, emoji, member in ((3, "✅", live.ada), (2, "👍", live.ada), (1, "🎉", live.joon)):
        live.fake.past(live.general, live.mina, "Restart it", age).reactions[emoji] = [member]
    await live.stop()
    await live.start()
    arguments, before = (live.place(live.general), 0, math.inf, ""), live.fake.requests.total()
    await live.reader.read_past(*arguments, archived=False)
    assert live.fake.requests.total() == before + 2

    async def fail(*_, **__):
        raise OSError

    monkeypatch.setattr(live.platform._api.client.http, "get_reaction_users", fail)
    with pytest.raises(PlatformError):
        await live.reader.read_past(*arguments, archived=False)


@pytest.mark.parametrize(
    ("name", "may", "before", "archived", "after"),
    [
        ("SOLVED", True, "1", False, "19"),
        ("Solved", True, "", True, "9"),
        ("Solved", True, "9", False, "9"),
        ("Solved", True, "12345", False, "12345"),
        ("Solved", False, "", False, ""),
        ("Unsolved", True, "", False, ""),
    ],
)
async def test_a_post_gets_the_solved_tag_where_it_can_and_keeps_all_else(rig, name, may, before, archived, after):
    fake = rig.fake
    fake.bot_may |= wire.MANAGE_THREADS * may
    tags = [{"id": n, "name": name if n == "9" else "Bug", "emoji_id": None, "emoji_name": None} for n in "123459"]
    forum = fake.special_channel("help", type=wire.FORUM, available_tags=tags)
    post = fake.post(forum, rig.mina, "It fails", "Why?")
    fake.channel_fields[post.id]["applied_tags"], post.archived = list(before), archived
    await rig.start()
    await rig.sender.tag_solved(rig.place(post))
    await rig.sender.tag_solved(rig.place(rig.thread()))
    assert (fake.channel_fields[post.id]["applied_tags"], post.archived, fake.refused) == (list(after), archived, [])


async def test_the_audit_log_tells_who_deleted_a_post_of_the_bots_and_no_other(live):
    live.fake.bot_may |= wire.VIEW_AUDIT_LOG
    asked = await live.ask("Hello")
    post = await live.sender.post(asked.place, "Wrong", asked.said.id, 0)
    for message_id in (asked.said.id, post):
        live.fake.delete_as(live.fake.messages[message_id], live.ada)
    await live.flush()
    assert live.seen["post_deleted_by"] == [(asked.place, live.ada.id)]
