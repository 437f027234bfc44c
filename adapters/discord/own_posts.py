"""Finds what the bot has posted in a channel's history, after a crash or a send that got no answer."""

from datetime import UTC, datetime

import discord

from adapters.discord.api import Api
from adapters.discord.messages import is_written, replied_id
from adapters.discord.posting import posting
from adapters.discord.posts import ANY_DIGEST_FOOTER, footer_of
from bot.domain.places import Place

_CLOCK_DIFFERENCE = 600  # Our clock may be so many seconds ahead of Discord's.
_SEARCHED_MESSAGES = 1000  # A reply is looked for among so many messages after its question.
_SEARCHED_FOR_DIGEST = 5000  # A digest may have been posted hours after it was due.
_EPOCH = discord.utils.DISCORD_EPOCH // 1000  # No id stands for an earlier time.


async def find_post(api: Api, place: Place, footer: str, since: float) -> str | None:
    """The send was usually tried just after `since`, or else just now, so a long history is read at both ends."""
    after = datetime.fromtimestamp(max(since - _CLOCK_DIFFERENCE, _EPOCH), UTC)
    for oldest_first in (True, False):
        read = 0
        async with posting(api, place) as channel:
            async for post in channel.history(limit=_SEARCHED_MESSAGES, after=after, oldest_first=oldest_first):
                read += 1
                if _is_own(api, post) and footer_of(post) == footer:
                    return str(post.id)
        if read < _SEARCHED_MESSAGES:
            break
    return None


async def find_reply(api: Api, place: Place, question: int) -> list[str]:
    """The first part replies to the question, and the others follow it with no reference."""
    found: list[str] = []
    async with posting(api, place) as channel:
        async for post in channel.history(limit=_SEARCHED_MESSAGES, after=discord.Object(question)):
            if not _is_reply_or_digest(api, post):
                continue
            replied = replied_id(post)
            if replied == question or (found and replied is None and not ANY_DIGEST_FOOTER.search(post.content)):
                found.append(str(post.id))
            elif found and replied:
                break
    return found


async def find_digest(api: Api, place: Place, window: tuple[int, int], footer: str) -> list[str]:
    """Reads from the newest message, since the attempt that failed is usually recent."""
    after, before = (datetime.fromtimestamp(moment, UTC) for moment in window)
    async with posting(api, place) as channel:
        newest = channel.history(limit=_SEARCHED_FOR_DIGEST, after=after, before=before, oldest_first=False)
        return [
            str(post.id)
            async for post in newest
            if _is_reply_or_digest(api, post) and replied_id(post) is None and post.content.endswith(footer)
        ][::-1]


def _is_reply_or_digest(api: Api, post: discord.Message) -> bool:
    return _is_own(api, post) and not footer_of(post)


def _is_own(api: Api, post: discord.Message) -> bool:
    """The answers to commands are silent, and are left out because they may quote members."""
    return post.author.id == api.user.id and is_written(post) and not post.flags.suppress_notifications
