"""What tokens cost."""

import json
import math
import re
from dataclasses import dataclass
from datetime import date

from bot.domain.records import Spending
from bot.settings import hosted_models
from bot.settings.hosted_models import Price
from bot.settings.parsers import Parser

_FREE: dict[str, Price] = {"embedded": (0, 0, 0, 0)}


@dataclass(frozen=True)
class Prices:
    own: tuple[tuple[str, Price], ...] = ()
    server: str = ""  # The API's URL matters, since hosts differ in what they ask for one model.

    def cost(
        self, model: str, prompt_tokens: float, completion_tokens: float, cached: int = 0, written: int = 0,
        day: date | None = None,
    ) -> float | None:  # fmt: skip
        """Returns None if the price is unknown. `cached` and `written` are the cache's parts of the prompt."""
        price = (_FREE | dict(self.own)).get(model)
        if price is None and (hosted := hosted_models.find(model, self.server, day)):
            price = hosted.price
        if price is None:
            return None
        tokens = max(prompt_tokens - cached - written, 0), completion_tokens, cached, written
        return sum(rate * count for rate, count in zip(price, tokens, strict=True)) / 1e6

    def cost_of(self, row: Spending) -> float | None:
        cache = row.cached_tokens, row.cache_write_tokens
        return self.cost(row.model, row.prompt_tokens, row.completion_tokens, *cache, date.fromisoformat(row.day))


def spell_cost(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:,.2f}" if cost >= 1 else f"${cost:.4f}"


def _parse(text: str) -> Prices:
    if text.startswith("{"):
        pairs = json.loads(text).items()
    else:
        entries = (entry.rpartition("=") for entry in re.split(r"[,\s]+", text) if entry)
        pairs = [(model, price.split("/")) for model, _, price in entries]
    try:
        return Prices(tuple((model, _price(model, *map(float, price))) for model, price in pairs))
    except TypeError:
        raise ValueError from None


def _price(
    model: str, prompt: float, completion: float, read: float | None = None, write: float | None = None
) -> Price:
    price = prompt, completion, prompt if read is None else read, prompt if write is None else write
    if not (model and all(math.isfinite(part) and part >= 0 for part in price)):
        raise ValueError
    return price


PRICE_LIST = Parser(
    "dollars per million prompt and completion tokens, then cached and cache-write tokens if they differ, "
    "as in model=0.15/0.60,other=2/8/0.2/2.5",
    _parse,
)
