"""Who may recall what, and how many calls it takes to find out."""

import random
from collections import Counter

import pytest

from adapters.slack.membership import MAX_LOOKUPS
from bot.domain.audience import Audience, may_feed


async def feeders(rig, target, *sources):
    place = rig.place(target)
    audiences = await rig.reader.audiences(place, [rig.place(source).channel for source in sources])
    here = audiences.get(place.channel)
    return [source for source in sources if may_feed(audiences.get(rig.place(source).channel), here)]


async def test_a_guest_in_the_target_narrows_it_to_the_guests_channels(rig, slack):
    guest, news = slack.guest("Gus"), slack.channel("news")
    slack.joined = {rig.general: [rig.mina, guest], rig.random: [rig.mina], news: [guest]}
    assert await feeders(rig, rig.general, rig.random, news) == [news]
    assert await feeders(rig, rig.random, rig.general, news) == [rig.general, news]
    assert await feeders(rig, slack.dm(guest), rig.random, news) == [news]


async def test_dms_and_shared_channels_feed_nothing_and_a_shared_one_reads_nothing(rig, slack):
    shared, group = slack.shared_channel("partners"), slack.group_dm(rig.mina, rig.joon)
    own = slack.channel("own", readers=[rig.mina])
    assert await feeders(rig, own, shared, group, slack.dm(rig.mina), rig.general) == [rig.general]
    assert await feeders(rig, group, rig.general, own) == [rig.general]
    assert await feeders(rig, shared, rig.general, own) == []


async def test_a_channel_of_the_whole_organisation_reads_nothing_of_one_workspace(rig, slack):
    slack.extras[rig.general.id] |= {"is_shared": True, "is_org_shared": True}
    assert await feeders(rig, rig.general, rig.random) == []
    assert await feeders(rig, rig.random, rig.general) == [rig.general]


@pytest.mark.parametrize("method", ["conversations.info", "conversations.members", "users.info"])
async def test_what_slack_does_not_tell_feeds_nothing(rig, slack, method):
    slack.joined = {rig.general: [rig.mina], rig.random: [rig.joon]}
    slack.faults[method] = [500] * 9
    assert await feeders(rig, rig.general, rig.random) == []


async def test_many_public_channels_cost_four_calls(rig, slack):
    for number in range(50):
        slack.member(f"Member {number}")
    channels = [slack.channel(f"topic-{number}") for number in range(100)]
    slack.calls.clear()
    assert await feeders(rig, rig.general, *channels) == channels
    assert len(slack.calls) == 4


@pytest.mark.parametrize("seed", range(6))
async def test_a_channel_feeds_another_exactly_when_all_its_readers_can_read_the_source(rig, slack, seed):
    chance, slack.page_size = random.Random(seed), 4
    full = [rig.ada, rig.mina, rig.joon, *(slack.member("More") for _ in range(seed * 3))]
    people = [*full, slack.guest("Gus"), slack.guest("Gia")]
    readers = {}
    for number in range(4 + seed):
        inside = chance.sample(people, chance.choice([1, 2, len(people) - 1, len(people)]))
        channel = slack.channel("topic", readers=inside if number % 2 else None)
        slack.joined[channel] = inside
        readers[channel] = set(inside) if number % 2 else {*inside, *full, "whoever joins the workspace next"}
    for target in readers:
        others = [channel for channel in readers if channel is not target]
        assert await feeders(rig, target, *others) == [c for c in others if readers[target] <= readers[c]]


def lookups(slack):
    """How many calls asked about a person's channels, and how many about a source's members."""
    calls = Counter(method for method, _ in slack.calls)
    return calls["users.conversations"], calls["conversations.members"] - 1


def topics(slack, count, inside, *, private=False):
    channels = [slack.channel(f"topic-{number}", readers=list(inside) if private else None) for number in range(count)]
    slack.joined |= {channel: list(inside) for channel in channels}
    return channels


async def test_a_guest_among_500_channels_costs_one_call_more(rig, slack):
    guest, staff = slack.guest("Gus"), [slack.member("More") for _ in range(20)]
    theirs, others = topics(slack, 3, [guest]), topics(slack, 497, staff)
    slack.joined[rig.general], theirs[0].archived = [*staff, guest], True
    slack.calls.clear()
    assert await feeders(rig, rig.general, *theirs, *others) == theirs
    assert (len(slack.calls), lookups(slack)) == (5, (1, 0))


async def test_500_private_sources_cost_a_call_for_each_reader(rig, slack):
    pair = [rig.mina, rig.joon]
    target, *both = topics(slack, 251, pair, private=True)
    minas = topics(slack, 250, [rig.mina], private=True)
    for place, expected, calls in [
        (target, both, 5),
        (slack.group_dm(*pair), both, 5),
        (slack.dm(rig.mina), both + minas, 3),
    ]:
        slack.calls.clear()
        assert await feeders(rig, place, *both, *minas) == expected
        assert len(slack.calls) == calls


async def test_a_change_of_permissions_counts_at_once(rig, slack):
    guest = slack.guest("Gus")
    target, left, closed, shared, *kept = topics(slack, 8, [rig.mina, guest])
    (joined,) = topics(slack, 1, [rig.mina])
    sources = [left, closed, shared, *kept, joined]
    assert await feeders(rig, target, *sources) == [left, closed, shared, *kept]
    slack.joined[left].remove(guest)
    slack.joined[joined].append(guest)
    rig.make_private(closed, [rig.mina, guest])
    slack.extras[shared.id]["is_pending_ext_shared"] = True
    assert await feeders(rig, target, *sources) == [*kept, joined]
    slack.extras[rig.mina.id]["is_restricted"] = True
    slack.joined[joined].remove(rig.mina)
    assert await feeders(rig, target, *sources) == kept


@pytest.mark.parametrize(("in_common", "calls"), [(0, (1, 0)), (2, (1, 2)), (10, (5, 10))])
async def test_many_guests_are_asked_about_only_until_few_channels_are_left(rig, slack, in_common, calls):
    guests = [slack.guest("Gus") for _ in range(60)]
    target, *common = topics(slack, 1 + in_common, guests)
    assert await feeders(rig, target, *common, *topics(slack, 200, [rig.mina])) == common
    assert lookups(slack) == calls


async def test_what_would_take_too_many_lookups_is_left_out_and_the_same_each_time(rig, slack):
    guests = [slack.guest("Gus") for _ in range(60)]
    target, lacking, *sources = topics(slack, 100, guests)
    slack.joined[lacking].pop()
    found = await feeders(rig, target, lacking, *sources)
    assert (found, sum(lookups(slack))) == (sources[:24], MAX_LOOKUPS)
    assert await feeders(rig, target, *sources[::-1], lacking) == found[::-1]


@pytest.mark.parametrize("fault", ["user_not_found", "ratelimited", 500, "an empty list"])
async def test_channels_are_asked_about_if_a_persons_are_not_told(rig, slack, fault):
    guest = slack.guest("Gus")
    (target, *theirs), others = topics(slack, 5, [guest]), topics(slack, 4, [rig.mina])
    if fault == "an empty list":
        slack.unlisted.add(guest)
    else:
        slack.faults["users.conversations"] = [fault]
    assert await feeders(rig, target, *theirs, *others) == theirs
    assert lookups(slack) == (1, 8)


async def test_a_list_that_breaks_off_proves_nothing(rig, slack):
    target, *sources = topics(slack, 9, [slack.guest("Gus")])
    slack.page_size = 4
    slack.faults |= {"users.conversations": [None, 500], "conversations.members": [None, *[500] * 8]}
    assert await feeders(rig, target, *sources) == []


def whole_audience(slack, channel, full):
    """From all of a channel's members, as a call for each source gives them."""
    extras = slack.extras[channel.id]
    inside = slack.joined[channel] if channel.readers is None else channel.readers
    roles = {"member", "organisation"} if extras.get("is_org_shared") else {"member"}
    return Audience(
        frozenset(roles if channel.readers is None else ()),
        members={member.id: frozenset({"member"} if member in full else ()) for member in inside},
        sealed=bool(extras.get("is_ext_shared")) or extras.get("is_member") is False,
    )


@pytest.mark.parametrize("seed", range(12))
async def test_asking_about_people_finds_what_asking_about_every_channel_would(rig, slack, seed):
    chance = random.Random(seed)
    slack.page_size = chance.choice([7, 1000])
    full = [rig.mina, rig.joon, *(slack.member("More") for _ in range(chance.randrange(10)))]
    people = [*full, *(slack.guest("Gus") for _ in range(chance.randrange(1, 8))), slack.outsider("Olu")]
    slack.unlisted = set(chance.sample(people, chance.randrange(3)))
    kinds = [{}] * 9 + [{"is_shared": True, "is_org_shared": True}, {"is_ext_shared": True}, {"is_member": False}]
    channels = []
    for _ in range(24):
        share = chance.choice([0.2, 0.6, 0.9, 1])
        inside = [person for person in people if chance.random() < share]
        channels += topics(slack, 1, inside, private=chance.random() < 0.5)
        slack.extras[channels[-1].id] |= chance.choice(kinds)
        channels[-1].archived = chance.random() < 0.1
    whole = {channel: whole_audience(slack, channel, full) for channel in channels}
    targets = [channel for channel in channels if not whole[channel].sealed][:6]
    for target in [*targets, slack.dm(chance.choice(full)), slack.dm(people[-2]), slack.group_dm(*people[-4:-1])]:
        if target not in channels:  # in a DM, nothing shows that a list is not whole
            slack.unlisted.clear()
        others, here = [channel for channel in channels if channel is not target], whole_audience(slack, target, full)
        assert await feeders(rig, target, *others) == [other for other in others if may_feed(whole[other], here)]
