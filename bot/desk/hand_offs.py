"""Builds the posts that bring a person to a reply. They hold links, and none of anybody's words."""

from dataclasses import replace

from bot.core import Core
from bot.domain import notices
from bot.domain.commands import Button, Post
from bot.domain.outbox import Outgoing, Owed
from bot.domain.places import Place
from bot.settings.policy import Policy
from bot.turn.staff_channel import may_tell_staff, staff_channel_for
from storage.tables.desk import Reply

NOBODY = "Nobody is set up for me to call here. Please mention a moderator yourself."


async def call(core: Core, owed: Owed) -> Outgoing | None:
    reply, policy = await _about(core, owed)
    if not (reply and policy.hand_off) or reply.place.is_dm:
        return None
    text = f"The member who asked {_linked(core, reply.place, reply.message.reply_to, 'this')} would like a person."
    return _beside(reply), Post(text, pings=policy.hand_off, reply_to=reply.message.reply_to or "")


async def note(core: Core, owed: Owed) -> Outgoing | None:
    reply, policy = await _about(core, owed)
    if not (reply and (target := await staff_channel_for(core, reply.place, policy, strict=True))):
        return None
    rated_down, called = await core.store.desk.verdict(owed.server, owed.session, owed.subject)
    if not (rated_down or called):
        return None
    what = _linked(core, reply.place, owed.subject, "my reply")
    if not reply.asker:
        return target, Post(f"A member gave 👎 to {_linked(core, reply.place, owed.subject, 'a post of mine')}.")
    what += f" to {_linked(core, reply.place, reply.message.reply_to, 'this question')}"
    text = f"**A member asks for a person** after {what}." if called else f"A member gave 👎 to {what}."
    correct = Button("Correct the reply", f"reply-correct {owed.subject}", "correct", "primary", form=True)
    return target, Post(text, (correct,))


async def offer(core: Core, owed: Owed) -> Outgoing | None:
    reply, policy = await _about(core, owed)
    if not reply:
        return None
    post = Post(f"I am a bot. {NOBODY}")
    if (policy.hand_off and not reply.place.is_dm) or await may_tell_staff(core, reply.place, policy):
        button = replace(notices.HELP_BUTTON, words=f"{notices.HELP_BUTTON.words} {owed.subject}")
        post = Post("I am a bot. If you would like a person, press this and I will ask for one.", (button,))
    return _beside(reply), replace(post, reply_to=reply.message.reply_to or "")


async def _about(core: Core, owed: Owed) -> tuple[Reply | None, Policy]:
    place = await core.store.sessions.locate(Place(owed.session))
    policy = await core.policy_at(place)
    return await core.store.desk.reply(place, owed.subject) if policy.respond else None, policy


def _beside(reply: Reply) -> Place:
    """On Slack, a reply to a channel's message is in that message's thread."""
    place = reply.place
    if place.kind.thread_in_channel_id and not (place.parent or place.is_dm) and reply.message.reply_to:
        return Place(place.homes(reply.message.reply_to)[1], place.session)
    return place


def _linked(core: Core, place: Place, message_id: str | None, words: str) -> str:
    return f"[{words}]({link})" if message_id and (link := core.link(place, message_id)) else words
