"""Listing channels, joining them, and being invited."""

import pytest

from adapters.slack import doctor
from bot.domain.commands import Answer
from bot.domain.errors import CannotReadError
from tests.fakes.fake_slack import SCOPES

OLDER_SCOPES = SCOPES.replace("channels:join,", "")


async def listed(rig):
    return {channel.name: channel for channel in await rig.reader.channels(rig.server)}


async def test_channels_say_whether_the_bot_is_in_them_may_join_or_needs_an_invitation(rig, slack):
    slack.dm(rig.mina), slack.group_dm(rig.mina, rig.joon), slack.channel("own", readers=[rig.mina])
    slack.channel("kept").archived = slack.channel_without_bot("closed").archived = True
    slack.channel_without_bot("news"), slack.shared_channel("partners")
    slack.extras[slack.shared_channel("vendors").id]["is_member"] = False
    found = await listed(rig)
    assert list(found) == ["general", "random", "own", "kept", "news", "partners", "vendors"]
    assert found["general"].place == rig.place(rig.general)
    assert [name for name in found if found[name].must_join] == ["news"]
    assert [name for name in found if found[name].sealed] == ["partners", "vendors"]
    assert [name for name in found if found[name].problem] == ["vendors"]
    assert "/invite" in found["vendors"].problem


async def test_a_missing_scope_is_named_until_the_app_is_installed_again(rig, slack):
    news, _ = slack.channel_without_bot("news"), slack.channel("own", readers=[rig.mina])
    slack.scopes = OLDER_SCOPES.replace("groups:history,", "")
    found = await listed(rig)
    assert (found["general"].problem, found["news"].must_join) == ("", False)
    assert "channels:join" in found["news"].problem and "groups:history" in found["own"].problem
    with pytest.raises(CannotReadError, match=r"channels:join.*install the app again"):
        await rig.reader.join(rig.place(news))
    slack.scopes = SCOPES
    assert (await listed(rig))["news"].must_join


async def test_the_doctor_only_warns_an_older_install(rig, slack):
    slack.scopes = OLDER_SCOPES
    *_, scopes = await doctor.check(rig.config)
    assert scopes.ok and scopes.warning and "channels:join" in scopes.detail


async def test_a_full_member_reads_all_public_channels_and_others_only_their_own(rig, slack):
    guest, outsider = slack.guest("Gus"), slack.outsider("Olu")
    own, shared = slack.channel("own", readers=[rig.mina]), slack.shared_channel("partners", [outsider])
    slack.joined = {rig.general: [guest], rig.random: []}

    async def reads(member, *channels):
        return await rig.reader.readable_by(rig.server, member.id) == {rig.place(c).session for c in channels}

    assert await reads(rig.mina, rig.general, rig.random, own)
    assert await reads(guest, rig.general)
    assert await reads(outsider, shared)
    slack.extras[rig.mina.id]["is_restricted"] = True
    assert await reads(rig.mina, own)
    slack.extras[rig.mina.id]["deleted"] = True
    assert await reads(rig.mina)
    assert await rig.reader.readable_by(rig.server, "U404") == set()


@pytest.fixture
def invitations(rig):
    places = []

    async def invited(place):
        assert "access_regained" in rig.core.order
        places.append(place)

    rig.core.invited = invited
    return places


@pytest.mark.parametrize("old_manifest", [False, True])
async def test_an_invitation_is_reported(rig, slack, invitations, old_manifest):
    for channel in (rig.general, rig.random):
        slack.invite_bot(channel, old_manifest=old_manifest, by=rig.mina)
        await rig.flush()
    assert invitations == [rig.place(rig.general), rig.place(rig.random)]


async def test_joining_by_itself_and_dms_get_no_greeting(rig, slack, invitations):
    news = slack.channel_without_bot("news")
    await rig.reader.join(rig.place(news))
    for place in (slack.dm(rig.mina), slack.group_dm(rig.mina, rig.joon)):
        slack.invite_bot(place, by=rig.mina)
    await rig.flush()
    assert (rig.server, [rig.place(news).session]) in rig.seen["access_regained"]
    assert not (await listed(rig))["news"].must_join
    assert invitations == slack.posts == []


@pytest.mark.parametrize("joins", [False, True])
async def test_a_slash_command_where_the_bot_is_not_yet_is_announced_and_answered(rig, slack, joins):
    news = slack.channel_without_bot("news")

    async def command(call):
        if joins:
            await rig.reader.join(call.place)
        assert slack.posts == []
        return Answer("Reading.", announcement="I am reading the past.")

    rig.core.command = command
    slack.command(news, rig.ada, "learn", {"confirm": True})
    public, private = await rig.posted(2)
    assert (public.place, public.only_for, private.text, private.only_for) == (news, None, "Reading.", rig.ada)
    assert bool(slack.refused) is not joins
