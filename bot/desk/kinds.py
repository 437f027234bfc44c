"""The kinds of post in the outbox, each with the function that builds it."""

from bot.desk import hand_offs, weekly
from bot.desk.outbox import Build
from bot.domain.outbox import CALL, NOTE, OFFER

KINDS: dict[str, Build] = {
    weekly.WEEKLY: weekly.build,
    CALL: hand_offs.call,
    NOTE: hand_offs.note,
    OFFER: hand_offs.offer,
}
