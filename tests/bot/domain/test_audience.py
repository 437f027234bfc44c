"""The rule for sharing, held against who can really read, for any mix of roles, overwrites and changes."""

import asyncio
import itertools
import re
from collections import Counter
from dataclasses import replace
from functools import partial
from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from bot.domain.audience import EVERYONE, OPEN, Audience, may_feed
from bot.domain.errors import PlatformError
from bot.domain.messages import Author
from bot.domain.places import Place
from bot.domain.ports import Channel
from tests.fakes.forgetting import HashEmbedder, attach_page, canaries, derived, random_calls, sentence
from tests.fakes.past import PastRig
from tests.fakes.rig import GENERAL, JOON, MINA, RANDOM, THREAD, Rig, text_of

ROLES, MEMBERS = ("red", "green", "blue"), ("ann", "bob")
PEOPLE = [
    (member, frozenset({EVERYONE, *roles}))
    for member in (*MEMBERS, "a stranger")
    for size in range(len(ROLES) + 1)
    for roles in itertools.combinations(ROLES, size)
]
seeded = settings(derandomize=True, database=None, deadline=None)


def some(*names):
    return st.frozensets(st.sampled_from(names), max_size=2)


audiences = st.just(OPEN) | st.builds(
    Audience,
    roles=some(EVERYONE, *ROLES),
    denied_roles=some(*ROLES),
    allowed_roles=some(*ROLES),
    denied_members=some(*MEMBERS),
    members=st.dictionaries(st.sampled_from(MEMBERS), some(*ROLES)),
    sealed=st.sampled_from([False, False, False, True]),
)


def can_read(audience, member, roles):
    """Discord's order: a member's own overwrite, then roles that allow, then roles that deny, then the base."""
    if member in audience.members or member in audience.denied_members:
        return member in audience.members
    return bool(roles & audience.allowed_roles or (roles & audience.roles and not roles & audience.denied_roles))


def shut_out(source, target):
    """Everybody who could exist, and would read the target but not the source."""
    return [
        (member, roles)
        for member, roles in PEOPLE
        if roles >= target.members.get(member, frozenset())
        and can_read(target, member, roles)
        and not can_read(source, member, roles)
    ]


@settings(seeded, max_examples=1000)
@given(audiences, audiences)
def test_a_source_feeds_only_where_every_possible_reader_could_read_it(source, target):
    if may_feed(source, target):
        assert not source.sealed
        assert not shut_out(source, target)


@settings(seeded, max_examples=100)
@given(audiences)
def test_an_open_channel_feeds_any_and_a_channel_feeds_its_like(audience):
    assert may_feed(OPEN, audience)
    assert may_feed(replace(audience, sealed=False), audience)


@settings(seeded, max_examples=20)
@given(audiences)
def test_unknown_means_no(audience):
    assert not may_feed(None, audience)
    assert not may_feed(audience, None)


STAFF, SECRET_THREAD = Place("discord:1:13"), Place("discord:1:14", GENERAL.session, private=True)
CHANNELS, SOL = [GENERAL, RANDOM, STAFF], Author("4", "Sol")
PLACES = [*CHANNELS, THREAD, SECRET_THREAD, Place("discord:dm:30"), Place("discord:2:20")]
permissions = st.fixed_dictionaries({}, optional={channel.session: audiences for channel in CHANNELS})
known_permissions = st.fixed_dictionaries({channel.session: audiences for channel in CHANNELS})
rounds = st.tuples(known_permissions | permissions | st.none(), st.sampled_from(PLACES[:5]) | st.sampled_from(PLACES))


def may_hear(home, place, now):
    """A home may also be a whole server, or a member whose words are for nobody else."""
    if isinstance(home, Author):
        return False
    if home in (place, Place(place.server)) or (home.channel == place.channel and not home.private):
        return True
    source, target = now.get(home.channel), now.get(place.channel)
    return bool(source and target and not home.private and not source.sealed and not shut_out(source, target))


async def ask_around(strategy, reach, changes):
    """Counts by kind what came from other channels. None among the permissions is an outage."""

    async def unreadable(target, channels):
        raise PlatformError("the platform is down")

    crossed, homes, kinds = Counter(), {}, {}

    def word(kind, home):
        homes[new := f"zq{len(homes)}x"], kinds[new] = home, kind
        return new

    async with Rig(embedder=HashEmbedder(), default_strategy=strategy, default_reach=reach) as rig:
        rig.model.derive, readable = derived, rig.platform.audiences
        for home in PLACES:
            await rig.say(sentence([word("messages", home)]), home)
            await rig.say(sentence([word("corrected questions", home)]), home)
            for words in (
                f"correct last You like {word('corrections', home)}.",
                f"answer What is it that I like? | You like {word('channel answers', home)}. | channel",
            ):
                assert "official answer" in (await rig.command(f"/knowledge {words}", home)).text
        for home in (*CHANNELS, SECRET_THREAD):
            await attach_page(rig, Place(home.pool), "ours.md", word("channel documents", home))
        for server in (Place(GENERAL.server), Place(PLACES[-1].server)):
            await attach_page(rig, server, "all.md", word("server documents", server))
        for given_in in (STAFF, *PLACES[-2:]):
            answer = f"You like {word('server answers', Place(given_in.server))}."
            await rig.command(f"/knowledge answer What do I like? | {answer}", given_in)
        for home in CHANNELS:
            await rig.say(sentence([word("ignored", JOON)]), home, JOON)
            await rig.command(f"remember I like {word('notes', SOL)}", home, SOL)
        await rig.work()
        await rig.command(f"/knowledge ignore <@{JOON.id}>")
        for home in CHANNELS:  # An admin's `why` and `prompt` show what the last reply was made from.
            await rig.say("Hello", home)
        for now, place in changes:
            rig.platform.audience, rig.platform.audiences = now, unreadable if now is None else readable
            commands = ("why", "prompt", "search like", "facts", "/knowledge list")
            answers = [await rig.command(words, place) for words in commands]
            shown = [answer.text + "".join(file.data.decode() for file in answer.files) for answer in answers]
            prompt = await rig.ask("What do I like?", place)
            heard = {one: homes[one] for one in canaries(" ".join([*shown, prompt]))}
            assert place in heard.values()
            assert [(kinds[one], home) for one, home in heard.items() if not may_hear(home, place, now or {})] == []
            crossed.update(kinds[one] for one, home in heard.items() if home.channel != place.channel)
            await rig.work()
    return crossed


def test_no_message_reaches_a_prompt_or_an_answer_whose_audience_could_not_read_it():
    crossed, strategies = Counter(), st.sampled_from(["hybrid", "vector", "graph", "entity"])

    @settings(seeded, max_examples=20)
    @given(strategies, st.sampled_from(["server", "server", "session"]), st.lists(rounds, min_size=4, max_size=8))
    def holds(strategy, reach, changes):
        crossed.update(asyncio.run(ask_around(strategy, reach, changes)))

    holds()
    assert len(crossed) == 7 and min(crossed.values()) > 10  # or a bot that never shared anything would pass


NAMES = {GENERAL: "hall", RANDOM: "garden", STAFF: "vault"}
POINTING = "What is in #hall, #garden and #vault, and what do I like?"


def may_read(home, place, now, member, roles):
    """For an answer that one member alone sees."""
    if isinstance(home, Author):
        return False
    if home == place or (home.channel == place.channel and not home.private):
        return True
    source = now.get(home.channel)
    shared = source and home.server == place.server and not (home.private or source.sealed)
    return bool(shared and can_read(source, member, roles))


async def point_around(changes, dice):
    """Returns how many messages and channels' names came from other channels."""
    crossed, homes, links = Counter(), {}, []
    async with PastRig(embedder=HashEmbedder(), default_reach="server", default_listen="all") as rig:

        def reply(request):
            if request.steps:
                crossed["words looked up"] += len(canaries(" ".join(request.steps[-1].results)))
            return "Noted." if request.must_answer else random_calls(dice, NAMES.values(), links)

        async def write(place, by=MINA):
            homes[word := f"zq{len(homes)}x"] = by if by == JOON else place
            said = await rig.say(sentence([word]), place, by, addressed=False)
            links.append(f"https://discord.com{rig.platform.link(place, said.id).partition('.invalid')[2]}")
            return said

        for home in PLACES:
            root = await write(home)
            if home in CHANNELS:
                rig.now += 2 * 86_400
                await write(Place(f"discord:1:{root.id}", home.session))
            homes[word := f"zq{len(homes)}x"] = home
            await rig.command(f"/knowledge answer What do I like? | You like {word}. | channel", home)
            await rig.say(sentence(["tea"]), home)
            homes[word := f"zq{len(homes)}x"] = home
            assert "official answer" in (await rig.command(f"/knowledge correct last You like {word}.", home)).text
        for home in CHANNELS:
            await write(home, JOON)
        assert "I now leave" in (await rig.command(f"/knowledge ignore <@{JOON.id}>")).text
        await rig.work()
        rig.model.reply = reply
        for now, place, (member, roles), pasted in changes:
            rig.platform.audience = {key: replace(one, name=NAMES[Place(key)]) for key, one in now.items()}
            rig.platform.listed = {one: Channel(one, NAMES[one], sealed=now[one.session].sealed) for one in CHANNELS}
            rig.platform.hidden[member] = {one for one in CHANNELS if not can_read(now[one.session], member, roles)}
            question = f"{POINTING} {' '.join(links[number] for number in pasted)}"
            await rig.command(f"ask {question}", place, Author(member, member))
            private = text_of(rig.model.replies[-1])
            found = [(await rig.command(f"search like{only}", place)).text for only in ("", " in:vault", " in:hall")]
            public = "\n".join([await rig.ask(question, place), *found])
            for kind, text, allowed in (
                ("ask", private, partial(may_read, member=member, roles=roles)),
                ("public", public, may_hear),
            ):
                text = re.sub(r"no channel named #\w+", "", text.replace(POINTING, ""))
                named = [channel for channel, name in NAMES.items() if f"#{name}" in text]
                heard = [homes[word] for word in canaries(text)]
                assert [home for home in heard + named if not allowed(home, place, now)] == []
                crossed[kind] += sum(home.channel != place.channel for home in heard)
                crossed[f"{kind} names"] += sum(home.session != place.channel for home in named)
    return crossed


def test_nobody_is_shown_a_message_a_title_or_a_name_through_ask_a_link_a_named_channel_or_a_tool():
    crossed, pasted = Counter(), st.lists(st.integers(0, len(PLACES) + 2 * len(CHANNELS) - 1), max_size=5)
    places, dice = st.sampled_from(PLACES[:5]), Random(1)

    @settings(seeded, max_examples=20)
    @given(st.lists(st.tuples(known_permissions, places, st.sampled_from(PEOPLE), pasted), min_size=3, max_size=6))
    def holds(changes):
        crossed.update(asyncio.run(point_around(changes, dice)))

    holds()
    assert len(crossed) == 5 and min(crossed.values()) > 10  # or a bot that never shared anything would pass
