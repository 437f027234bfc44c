"""Reads the page that shows whether some stored messages still stand."""

import time
from typing import Any

from adapters.refusals import ignoring
from adapters.slack.api import Api, Json, Refused, next_cursor
from adapters.slack.past import HIDDEN_AFTER
from adapters.slack.places import history_of
from bot.domain.errors import RateLimitError
from bot.domain.places import Place

CHECK_PAGE = 500  # Slack gives up to 999, but a reply may be waiting for the page.


async def check_channel(api: Api, place: Place, asked: list[str], urgent: bool) -> tuple[list[Json], set[str]]:
    """Returns a page, and the ids that lie within it. A message that Slack withholds is given as its id alone."""
    bounds = {"latest": asked[-1], "limit": CHECK_PAGE} if asked else {"limit": 1}
    page = await _page(api, Place(place.channel), urgent, **bounds)
    found = page.get("messages") or []
    oldest = oldest_time(found)
    if page.get("has_more"):
        return found, {one for one in asked if float(one) >= oldest}
    withheld = min(oldest, time.time() - HIDDEN_AFTER) if page.get("is_limited") else 0
    return [*found, *({"ts": one} for one in asked if float(one) < withheld)], set(asked)


async def check_thread(
    api: Api, place: Place, root: str, asked: list[str], urgent: bool
) -> tuple[list[Json] | None, set[str]]:
    """Slack pages a thread from its oldest reply, and puts the root on every page."""
    first = next((one for one in asked if one != root), root)
    page: Json = {}
    with ignoring(Refused, "thread_not_found"):
        page = await _page(api, place, urgent, oldest=first, limit=CHECK_PAGE)
    found = page.get("messages") or []
    if float(root) < time.time() - HIDDEN_AFTER and not any(one["ts"] == root for one in found):
        hidden = await _page(api, Place(place.channel), urgent, latest=root, limit=1)
        if hidden.get("is_limited"):
            return [*({"ts": one} for one in asked), *found], set(asked)
    newest = max((float(one["ts"]) for one in found), default=0) if page.get("has_more") else float("inf")
    if root in asked and page and not any(one["ts"] == root for one in found):
        found = [*found, *(await check_channel(api, place, [root], urgent))[0]]
    return found if page else None, {one for one in asked if float(one) <= newest}


async def _page(api: Api, place: Place, urgent: bool, **bounds: Any) -> Json:
    """Skips pages that Slack leaves empty although more follow."""
    call, cursor = history_of(place), None
    method = call["method"]
    while True:
        if not urgent:
            await api.pace.wait(method)  # A second turn in the queue halves the pace, and leaves more for replies.
        elif not api.pace.has_room(method):
            raise RateLimitError(f"Slack allows no more calls of {method} at the moment")
        page = await api.read(**call, background=not urgent, inclusive=True, cursor=cursor, **bounds)
        cursor = next_cursor(page)
        if not cursor or any(one["ts"] != call["ts"] for one in page.get("messages") or ()):
            return page


def oldest_time(messages: list[Json]) -> float:
    return min((float(message["ts"]) for message in messages), default=time.time())
