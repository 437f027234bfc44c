"""Keeps 👍 and 👎 on the bot's replies."""

from bot.core import Core
from bot.domain.messages import Reaction, ReactionKind
from bot.domain.places import Place
from bot.turn.solutions import LiveMarks

RATINGS: tuple[ReactionKind, ...] = ("up", "down")


async def add(core: Core, marks: LiveMarks, place: Place, post_id: str, rating: Reaction) -> None:
    desk, now = core.store.desk, core.clock()

    async def settle(*, late: bool) -> bool:
        answering = await desk.is_answering(place)  # This is read first, as a turn may end between the two reads.
        if not (reply := await desk.reply(place, post_id)):
            return not answering
        policy = await core.policy_at(reply.place)
        tell = rating.kind == "down" and bool(policy.staff_channel) and not reply.place.is_dm
        if policy.respond and marks.stands(place, post_id, rating):
            await desk.rate(place.server, reply.message, post_id, *rating, now, tell=tell)
            core.posts_due.set()
        return True

    await marks.follow(place, post_id, rating, settle)


async def remove(
    core: Core, marks: LiveMarks, place: Place, post_id: str, kind: ReactionKind | None, member: str = ""
) -> None:
    """Without a kind both go, and without a member everybody's. A press of `solved` stays."""
    kinds = [one for one in RATINGS if kind in (None, one)]
    marks.withdraw(place, post_id, kinds, member)
    if reply := await core.store.desk.reply(place, post_id):
        await core.store.desk.unrate(place.server, reply.message.session, post_id, [*kinds], member)
