"""Tells whether stored messages still stand, from one page of a channel's history or of a thread."""

import time
from collections.abc import Sequence
from typing import Any

from adapters.refusals import ignoring
from adapters.slack.api import Api, Json, Refused, next_cursor
from adapters.slack.content import shares
from adapters.slack.messages import Messages
from adapters.slack.places import channel_id, thread_id
from adapters.slack.refusals import explaining_refusals
from bot.domain.errors import RateLimitError
from bot.domain.places import Place
from bot.domain.ports import Checked

PAGE = 500  # Slack gives up to 999, but a reply may be waiting for the page.
HIDDEN_AFTER = 89 * 86_400  # The free plan withholds messages after 90 days, which is no deletion.


async def check(api: Api, messages: Messages, place: Place, ids: Sequence[str], *, urgent: bool) -> Checked | None:
    asked = sorted(ids, key=float)
    with explaining_refusals():
        if root := thread_id(place):
            found, reached = await _thread(api, place, root, asked, urgent)
        else:
            found, reached = await _channel(api, place, asked, urgent)
    if found is None:
        return None
    present = {one["ts"]: one for one in found if one["ts"] in reached and one.get("subtype") != "tombstone"}
    shown = [one for one in present.values() if not one.get("is_hidden_by_limit")]
    # Forwards are read for their authors.
    edited = [one for one in shown if one.get("edited") or _lost_a_file(one) or shares(one)]
    changed = [(await messages.incoming(channel_id(place.session), one)).said for one in edited]
    return Checked(present, reached - present.keys(), changed)


def _lost_a_file(message: Json) -> bool:
    return any(file.get("mode") == "tombstone" for file in message.get("files") or ())


async def _channel(api: Api, place: Place, asked: list[str], urgent: bool) -> tuple[list[Json], set[str]]:
    """Returns a page, and the ids that lie within it. A message that Slack withholds is given as its id alone."""
    bounds = {"latest": asked[-1], "limit": PAGE} if asked else {"limit": 1}
    page = await _page(api, "conversations.history", place, urgent, **bounds)
    found = page.get("messages") or []
    oldest = min((float(one["ts"]) for one in found), default=time.time())
    if page.get("has_more"):
        return found, {one for one in asked if float(one) >= oldest}
    withheld = min(oldest, time.time() - HIDDEN_AFTER) if page.get("is_limited") else 0
    return [*found, *({"ts": one} for one in asked if float(one) < withheld)], set(asked)


async def _thread(
    api: Api, place: Place, root: str, asked: list[str], urgent: bool
) -> tuple[list[Json] | None, set[str]]:
    """Slack pages a thread from its oldest reply, and puts the root on every page."""
    first = next((one for one in asked if one != root), root)
    page: Json = {}
    with ignoring(Refused, "thread_not_found"):
        page = await _page(api, "conversations.replies", place, urgent, ts=root, oldest=first, limit=PAGE)
    found = page.get("messages") or []
    if float(root) < time.time() - HIDDEN_AFTER and not any(one["ts"] == root for one in found):
        hidden = await _page(api, "conversations.history", place, urgent, latest=root, limit=1)
        if hidden.get("is_limited"):
            return [*({"ts": one} for one in asked), *found], set(asked)
    newest = max((float(one["ts"]) for one in found), default=0) if page.get("has_more") else float("inf")
    if root in asked and page and not any(one["ts"] == root for one in found):
        found = [*found, *(await _channel(api, place, [root], urgent))[0]]
    return found if page else None, {one for one in asked if float(one) <= newest}


async def _page(api: Api, method: str, place: Place, urgent: bool, **bounds: Any) -> Json:
    """Skips pages that Slack leaves empty although more follow."""
    cursor = None
    while True:
        if not urgent:
            await api.pace.wait(method)  # A second turn in the queue halves the pace, and leaves more for replies.
        elif not api.pace.has_room(method):
            raise RateLimitError(f"Slack allows no more calls of {method} at the moment")
        channel = channel_id(place.session)
        page = await api.read(method, background=not urgent, channel=channel, inclusive=True, cursor=cursor, **bounds)
        cursor = next_cursor(page)
        if not cursor or any(one["ts"] != bounds.get("ts") for one in page.get("messages") or ()):
            return page
