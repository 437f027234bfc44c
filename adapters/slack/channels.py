"""Lists a workspace's channels and DMs, says which the bot or a member can read, and joins them."""

from adapters.refusals import ignoring
from adapters.slack.api import Api, Identity, Json, Refused
from adapters.slack.audience import is_shared, restricts
from adapters.slack.membership import BOTH, PRIVATE, PUBLIC, listing
from adapters.slack.places import channel_id, place_at
from adapters.slack.refusals import INVITE, add_scope, explaining_refusals
from bot.domain.places import Place
from bot.domain.ports import Channel


class SlackChannels:
    def __init__(self, api: Api) -> None:
        self._api = api

    def cannot_read_text(self) -> str:
        return ""  # A missing scope is reported as each channel's own problem.

    async def channels(self, server: str) -> list[Channel]:
        """Slack does not list a private channel that the bot is not in."""
        with explaining_refusals():
            found = await listing(self._api)
        me = await self._api.identify()  # The answer to the listing has told which scopes the app has now.
        return [_channel(me, one) for one in found if one.get("is_member") or not one.get("is_archived")]

    async def readable_by(self, server: str, member_id: str) -> set[str]:
        me, found = await self._api.identify(), []
        with explaining_refusals(), ignoring(Refused, "user_not_found", "user_not_visible"):
            user = (await self._api.read("users.info", user=member_id))["user"]
            if not user.get("deleted"):
                is_full = not restricts(me, user)
                found = await listing(self._api, PRIVATE if is_full else BOTH, member_id)
                found += await listing(self._api, PUBLIC) if is_full else []
        return {place_at(me.team, channel["id"]).session for channel in found}

    async def join(self, channel: Place) -> None:
        with explaining_refusals():
            await self._api.read("conversations.join", channel=channel_id(channel.channel), background=True)

    async def dms(self, server: str) -> dict[Place, float]:
        """Each kind of DM has a scope of its own, and the lack of one must not hide the other."""
        me = await self._api.identify()
        return {
            place_at(me.team, dm["id"]): float(dm.get("created") or 0)
            for kind in ("im", "mpim")
            if not me.lacks(f"{kind}:read")
            async for dm in self._api.pages("users.conversations", "channels", limit=999, types=kind)
            if not dm.get("is_user_deleted")
        }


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
    if channel.get("is_private") or is_shared(channel):  # Joining would put it before outsiders unasked.
        return f"the bot is not in it; {INVITE}"
    if me.lacks("channels:join"):
        return f"the bot is not in it; {INVITE}, or {add_scope('channels:join')}"
    return ""
