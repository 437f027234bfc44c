"""What a comparison found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import mean
from typing import NamedTuple

from bot.memory.strategies import STRATEGIES

PER = 1000  # A cost is given for so many replies.


class Variant(NamedTuple):
    strategy: str
    tokens: int

    @property
    def limited(self) -> bool:
        return STRATEGIES[self.strategy].limited

    @property
    def uses_facts(self) -> bool:
        return "facts" in STRATEGIES[self.strategy].derives

    @property
    def summarises(self) -> bool:
        return "summary" in STRATEGIES[self.strategy].derives


@dataclass(frozen=True, slots=True)
class Background:
    """It counts the calls to the background model over the whole history."""

    calls: float = 0
    prompt_tokens: float = 0
    completion_tokens: float = 0
    scaled: bool = False  # True if the figures are scaled up from the start of a long history.


@dataclass(frozen=True, slots=True)
class Result:
    variant: Variant
    prompts: Mapping[int, int]  # It maps the number of messages before a turn to the prompt's tokens.
    background: Background
    cost: float | None  # It is in dollars for `PER` replies with their background work, or None if a price is unknown.
    recalls: Sequence[float]  # Each question has one, if recall was measured.
    floor: bool  # True if a real model's facts would add to the tokens and the cost.

    @property
    def recall(self) -> float | None:
        return mean(self.recalls) if self.recalls else None

    @property
    def mean_prompt(self) -> float:
        return mean(self.prompts.values())

    def expense(self, priced: bool) -> float:
        return (self.cost or 0) if priced else self.mean_prompt


@dataclass(frozen=True, slots=True)
class Comparison:
    results: Sequence[Result]
    limits: Sequence[int]  # ascending
    k: int
    model: str
    messages: int
    questions: int

    @property
    def at_main_limit(self) -> list[Result]:
        return [result for result in self.results if result.variant.tokens == main_limit(self.limits)]


def main_limit(limits: Sequence[int]) -> int:
    return limits[len(limits) // 2]
