"""A workspace's channels: which the bot can read, which a member can, and joining one. Nothing is cached."""

from adapters.slack.api import Api, Identity, Json, Refused
from adapters.slack.audience import is_shared, restricts
from adapters.slack.membership import BOTH, PRIVATE, PUBLIC, listing
from adapters.slack.places import channel_id, place_at
from adapters.slack.refusals import INVITE, add_scope, explaining_refusals
from bot.domain.places import Place
from bot.domain.ports import Channel


async def listed(api: Api) -> list[Channel]:
    """Slack does not list a private channel that the bot is not in."""
    with explaining_refusals():
        found = await listing(api)
    me = await api.identify()  # after the listing, whose answer says which scopes the app has now
    return [_channel(me, channel) for channel in found if channel.get("is_member") or not channel.get("is_archived")]


async def dms(api: Api) -> dict[Place, float]:
    """Each kind has a scope of its own, and the lack of one must not hide the other."""
    me, found = await api.identify(), {}
    for kind in ("im", "mpim"):
        if not me.lacks(f"{kind}:read"):
            async for dm in api.pages("users.conversations", "channels", limit=999, types=kind):
                if not dm.get("is_user_deleted"):
                    found[place_at(me.team, dm["id"])] = float(dm.get("created") or 0)
    return found


async def readable_by(api: Api, member_id: str) -> set[str]:
    me = await api.identify()
    with explaining_refusals():
        try:
            user = (await api.read("users.info", user=member_id))["user"]
            if user.get("deleted"):
                return set()
            is_full = not restricts(me, user)
            found = await listing(api, PRIVATE if is_full else BOTH, member_id)
        except Refused as error:
            if error.code in ("user_not_found", "user_not_visible"):
                return set()
            raise
        if is_full:
            found += await listing(api, PUBLIC)
    return {place_at(me.team, channel["id"]).session for channel in found}


async def join(api: Api, channel: Place) -> None:
    with explaining_refusals():
        await api.read("conversations.join", channel=channel_id(channel.channel), background=True)


def _channel(me: Identity, channel: Json) -> Channel:
    problem = _problem(me, channel)
    return Channel(
        place_at(me.team, channel["id"]),
        str(channel.get("name") or channel["id"]),
        problem,
        must_join=not (problem or channel.get("is_member")),
        sealed=is_shared(channel),
    )


def _problem(me: Identity, channel: Json) -> str:
    scope = "groups:history" if channel.get("is_private") else "channels:history"
    if me.lacks(scope):
        return f"the app may not read its history; {add_scope(scope)}"
    if channel.get("is_member"):
        return ""
    if channel.get("is_private") or is_shared(channel):  # joining would put it before another organisation unasked
        return f"the bot is not in it; {INVITE}"
    if me.lacks("channels:join"):
        return f"the bot is not in it; {INVITE}, or {add_scope('channels:join')}"
    return ""
