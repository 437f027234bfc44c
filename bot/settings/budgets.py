"""A day's budget, in tokens or in US dollars."""

import re
from dataclasses import dataclass
from decimal import Decimal

from bot.settings.parsers import Parser, or_none

_AMOUNT = re.compile(r"(\d{1,3}(?:[, _]\d{3})+|\d*)(\.\d+)? ?(k|thousand|m|million|b|billion)?")
_UNIT = re.compile(r"^(?:us)?\$ ?|^usd ?| ?(?:\$|usd|dollars?)$")
_SCALES = {"k": 10**3, "t": 10**3, "m": 10**6, "b": 10**9}
_MOST = 10**12


@dataclass(frozen=True, slots=True)
class Budget:
    amount: float
    in_dollars: bool = False

    def __str__(self) -> str:
        if not self.in_dollars:
            return f"{self.amount:,.0f} tokens"
        return f"${self.amount:,.2f}" if round(self.amount, 2) == self.amount else f"${self.amount:,.4f}"


def _parse(text: str) -> Budget:
    number, in_dollars = _UNIT.subn("", text.lower(), count=1)
    if not in_dollars:
        number = re.sub(r" ?tokens?$", "", number)
    if not ((match := _AMOUNT.fullmatch(number)) and (match[1] or match[2])):
        raise ValueError
    if re.fullmatch(r"[1-9]\d{0,2}\.000", number):  # Much of the world writes a thousand this way.
        raise ValueError
    amount = Decimal(re.sub(r"\D", "", match[1]) + (match[2] or "")) * _SCALES.get((match[3] or " ")[0], 1)
    if amount > _MOST or (amount % 1 and not in_dollars):
        raise ValueError
    return Budget(float(amount), bool(in_dollars))


BUDGET = or_none("off", Parser("a number of tokens such as 500k or 2M, or US dollars such as $5", _parse))
