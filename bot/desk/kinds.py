"""The kinds of post in the outbox, each with the function that builds it."""

from bot.desk import drafts, greeting, hand_offs, weekly
from bot.desk.outbox import Build
from bot.domain.drafts import DRAFT
from bot.domain.outbox import CALL, GREETING, NOTE, OFFER

KINDS: dict[str, Build] = {
    weekly.WEEKLY: weekly.build,
    CALL: hand_offs.call,
    DRAFT: drafts.draft_post,
    GREETING: greeting.build,
    NOTE: hand_offs.note,
    OFFER: hand_offs.offer,
}
