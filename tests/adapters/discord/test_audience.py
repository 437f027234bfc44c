"""Audiences against discord.py's own `permissions_for`, over every member that a small guild can have."""

import itertools
import random
from collections import Counter

import discord
import pytest

from adapters.discord.audience import Audiences
from bot.domain.audience import may_feed
from bot.domain.places import Place

ADMIN, VIEW, HISTORY, CONNECT = 1 << 3, 1 << 10, 1 << 16, 1 << 20
GUILD, BOT, BOT_ROLE, OWNER, STRANGER = 1, 2, 3, 4, 5
ROLES, NAMED, CHANNELS = (11, 12, 13), (21, 22, OWNER), (31, 32, 33, 34)


def user(number):
    return {"id": number, "username": "u", "discriminator": "0", "avatar": None}


def member(number, roles):
    return {"user": user(number), "roles": list(roles), "flags": 0}


def overwrite(target, allow=0, deny=0):
    return {"id": target, "type": int(target not in (GUILD, BOT_ROLE, *ROLES)), "allow": allow, "deny": deny}


def build(roles, channels, bot=ADMIN):
    state = discord.Client(intents=discord.Intents.none())._connection
    state.user = discord.ClientUser(state=state, data=user(BOT))
    common = {"name": "c", "type": 0, "position": 0, "bitrate": 1, "user_limit": 0}
    data = {
        "id": GUILD, "owner_id": OWNER, "members": [member(BOT, [BOT_ROLE])],
        "roles": [{"id": role, "name": "r", "permissions": granted} for role, granted in roles.items()]
        + [{"id": BOT_ROLE, "name": "bot", "permissions": bot, "tags": {"bot_id": BOT}}],
        "channels": [{"id": number, **common, **fields} for number, fields in zip(CHANNELS, channels, strict=False)],
    }  # fmt: skip
    return discord.Guild(data=data, state=state)


audiences = Audiences().of  # All tests share it, so nothing that it keeps of one guild may pass for another's.


def feeds(guild, source, target):
    sessions = [f"discord:{GUILD}:{channel.id}" for channel in guild.channels]
    source, target = f"discord:{GUILD}:{source}", f"discord:{GUILD}:{target}"
    found = audiences(guild, Place(target), sessions)
    return may_feed(found.get(source), found.get(target))


def random_guild(rng):
    def bits(chance):
        return sum(bit for bit in (VIEW, HISTORY, CONNECT) if rng.random() < chance)

    def channel():
        targets = [target for target in (GUILD, *ROLES, *NAMED) if rng.random() < 0.3]
        overwrites = [overwrite(target, bits(0.4), bits(0.3)) for target in rng.sample(targets, len(targets))]
        return {"type": rng.choice([0, 0, 2, 15]), "permission_overwrites": overwrites}

    roles = {role: bits(0.7 if role == GUILD else 0.4) | ADMIN * (rng.random() < 0.05) for role in (GUILD, *ROLES)}
    return build(roles, [channel() for _ in CHANNELS])


def test_a_channel_feeds_another_exactly_when_all_its_readers_can_read_it():
    rng, verdicts = random.Random(7), Counter()
    for _ in range(400):
        guild = random_guild(rng)
        held = [roles for size in range(4) for roles in itertools.combinations(ROLES, size)]
        people = [
            discord.Member(data=member(number, roles), guild=guild, state=guild._state)
            for number in (*NAMED, STRANGER)
            for roles in held
        ]
        rights = {channel: [channel.permissions_for(person) for person in people] for channel in guild.channels}
        for source, target in itertools.permutations(rights, 2):
            is_safe = all(
                there.view_channel and there.read_message_history and (there.connect or source.type.value != 2)
                for there, here in zip(rights[source], rights[target], strict=True)
                if here.view_channel
            )
            assert feeds(guild, source.id, target.id) == is_safe
            verdicts[is_safe] += 1
    assert min(verdicts[True], verdicts[False]) > 1000


PUBLIC = {}
STAFF = {"permission_overwrites": [overwrite(GUILD, deny=VIEW), overwrite(11, VIEW), overwrite(BOT_ROLE, VIEW)]}
PAIR = {"permission_overwrites": [overwrite(GUILD, deny=VIEW), *(overwrite(each, VIEW) for each in (21, 22, BOT))]}
NO_HISTORY = {"permission_overwrites": [overwrite(GUILD, deny=HISTORY)]}
HIDDEN_FROM_BOT = {"permission_overwrites": [overwrite(BOT, deny=VIEW)]}


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        (PUBLIC, PUBLIC, True),
        (PUBLIC, STAFF, True),
        (PUBLIC, PAIR, True),
        (STAFF, STAFF, True),
        (PAIR, PAIR, True),
        (PUBLIC, NO_HISTORY, True),
        (PUBLIC, {"nsfw": True}, True),
        (STAFF, PUBLIC, False),
        (STAFF, PAIR, False),
        (NO_HISTORY, PUBLIC, False),
        (NO_HISTORY, NO_HISTORY, False),
        ({"nsfw": True}, PUBLIC, False),
        ({"nsfw": True, "type": 15}, {"nsfw": True}, False),
        (HIDDEN_FROM_BOT, PUBLIC, False),
    ],
)
def test_everyday_channels_feed_as_an_admin_expects(source, target, expected):
    guild = build({GUILD: VIEW | HISTORY, 11: 0}, [source, target], bot=VIEW | HISTORY)
    assert feeds(guild, *CHANNELS[:2]) is expected


def test_channels_with_the_same_overwrites_are_worked_out_once_and_keep_what_is_their_own(monkeypatch):
    guild = build({GUILD: VIEW | HISTORY, 11: 0}, [STAFF, STAFF, STAFF | {"nsfw": True}, STAFF | {"name": "last"}])
    here, *others = (f"discord:{GUILD}:{number}" for number in CHANNELS)
    asked, permissions_for = [], discord.TextChannel.permissions_for
    monkeypatch.setattr(discord.TextChannel, "permissions_for", lambda *pair: asked.append(1) or permissions_for(*pair))
    found = audiences(guild, Place(here), others)
    assert [found[other].name for other in others if may_feed(found[other], found[here])] == ["c", "last"]
    assert audiences(guild, Place(others[0]), [here, *others])[here] == found[here]
    assert len(asked) == 1


def role(number, granted):
    return {"id": number, "name": "r", "permissions": granted}


@pytest.mark.parametrize(
    "change",
    [
        lambda guild, source, data: source._update(guild, data | STAFF),
        lambda guild, source, data: source._update(guild, data | {"nsfw": True}),
        lambda guild, source, data: guild._remove_channel(source),
        lambda guild, source, data: guild.get_role(GUILD)._update(role(GUILD, VIEW)),
        lambda guild, source, data: guild.get_role(BOT_ROLE)._update(role(BOT_ROLE, 0)),
        lambda guild, source, data: guild.me._update(member(BOT, [])),
    ],
    ids=["overwrites", "age limit", "deleted", "a role's rights", "the bot's rights", "the bot's roles"],
)
def test_a_change_of_permissions_counts_at_once_although_no_event_told_of_it(change):
    guild = build({GUILD: VIEW | HISTORY, 11: 0}, [HIDDEN_FROM_BOT, PUBLIC])
    assert feeds(guild, *CHANNELS[:2])
    change(guild, guild.get_channel(CHANNELS[0]), {"name": "c", "type": 0, "position": 0} | HIDDEN_FROM_BOT)
    assert not feeds(guild, *CHANNELS[:2])


def test_a_voice_channel_needs_connect_although_a_text_channel_has_the_same_overwrites():
    guild = build({GUILD: VIEW | HISTORY}, [PUBLIC, PUBLIC, {"type": 2}])
    assert [feeds(guild, source, CHANNELS[0]) for source in CHANNELS[1:3]] == [True, False]
