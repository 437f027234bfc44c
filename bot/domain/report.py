"""A report as plain data. Chat text, JSON, the chart and the HTML page are views of it.

Times are Unix times. Texts and names are members' own, so each view must escape them.
"""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Counts:
    """Counts questions by who answered them first."""

    answered_by_people: int = 0
    answered_by_bot: int = 0
    unanswered: int = 0

    @property
    def questions(self) -> int:
        return self.answered_by_people + self.answered_by_bot + self.unanswered


@dataclass(frozen=True, slots=True)
class Figures(Counts):
    """Holds what is compared between two periods. A median is None if there was no such answer."""

    median_seconds_people: float | None = None
    median_seconds_bot: float | None = None
    solved: int = 0
    helpful: int = 0
    unhelpful: int = 0
    hand_offs: int = 0


@dataclass(frozen=True, slots=True)
class Bar:
    start: float
    label: str  # It is short, such as "Mon 4" or "14:00", and is in the report's time zone.
    counts: Counts


@dataclass(frozen=True, slots=True)
class Quote:
    text: str  # It is one line of at most 200 characters.
    time: float
    link: str = ""  # Imported history may have none.
    channel: str = ""  # This is the channel's name without "#", if it is known.


@dataclass(frozen=True, slots=True)
class RatedDown:
    answer: Quote
    unhelpful: int
    helpful: int = 0
    corrected: bool = False  # The text is now the correction, and not what was first rated.


@dataclass(frozen=True, slots=True)
class Topic:
    """Holds questions that come up again and again, and that no document or official answer covers."""

    name: str
    questions: int
    unanswered: int
    examples: tuple[Quote, ...] = ()


@dataclass(frozen=True, slots=True)
class Cost:
    calls: int = 0
    tokens: int = 0
    dollars: float | None = 0.0  # It is None if a model has no known price.


@dataclass(frozen=True, slots=True)
class Report:
    start: float
    end: float
    timezone: str
    figures: Figures
    before: Figures | None = None  # This is the period before, if history reaches that far.
    bars: tuple[Bar, ...] = ()  # There are at most 31, oldest first, and the empty ones are included.
    bar_unit: str = "day"  # It reads well after "Questions per".
    waiting: tuple[Quote, ...] = ()  # These are the newest of `figures.unanswered`.
    rated_down: tuple[RatedDown, ...] = ()
    topics: tuple[Topic, ...] = ()
    cost: Cost = Cost()  # This is the whole server's, and includes `lost`.
    lost: Cost = Cost()  # These are the failed calls that were billed.
    failed_replies: int = 0  # So many questions got a notice of failure in place of an answer.
    notes: tuple[str, ...] = ()  # These whole sentences say what the figures leave out.
