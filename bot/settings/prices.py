"""What tokens cost, in US dollars per million: (prompt, completion)."""

import json
import math
import re
from dataclasses import dataclass

from bot.settings import hosted_models
from bot.settings.parsers import Kind

_FREE = {"embedded": (0.0, 0.0)}


@dataclass(frozen=True)
class Prices:
    own: tuple[tuple[str, tuple[float, float]], ...] = ()
    server: str = ""  # the API's URL, since hosts differ in what they ask for one model

    def cost(self, model: str, prompt_tokens: float, completion_tokens: float) -> float | None:
        """None if the model's price is unknown."""
        price = (_FREE | dict(self.own)).get(model)
        if price is None and (hosted := hosted_models.find(model, self.server)):
            price = hosted.price
        return None if price is None else (price[0] * prompt_tokens + price[1] * completion_tokens) / 1e6


def spell_cost(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:,.2f}" if cost >= 1 else f"${cost:.4f}"


def _parse(text: str) -> Prices:
    if text.startswith("{"):
        pairs = json.loads(text).items()
    else:
        entries = (entry.rpartition("=") for entry in re.split(r"[,\s]+", text) if entry)
        pairs = [(model, price.split("/")) for model, _, price in entries]
    try:
        own = tuple((model, (float(prompt), float(completion))) for model, (prompt, completion) in pairs)
    except TypeError:
        raise ValueError from None
    if not all(model and all(math.isfinite(part) and part >= 0 for part in price) for model, price in own):
        raise ValueError
    return Prices(own)


PRICE_LIST = Kind("dollars per million prompt and completion tokens, as in model=0.15/0.60,other=2/8", _parse)
