"""The kinds of post in the outbox, each with the function that builds it."""

from bot.desk import weekly
from bot.desk.outbox import Build

KINDS: dict[str, Build] = {
    weekly.WEEKLY: weekly.build,
}
