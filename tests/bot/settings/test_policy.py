import pytest

from bot.domain.places import Place
from bot.domain.records import Stored
from bot.settings.policy import Rules

SUMMARY = ("strategy", "summary")


@pytest.mark.parametrize(
    ("rules", "stored", "tokens"),
    [
        (Rules("m"), (), 4000),
        (Rules("m"), (SUMMARY,), 2000),
        (Rules("m", defaults=dict([SUMMARY])), (("strategy", "hybrid"),), 4000),
        (Rules("m"), (("tokens", "4000"), SUMMARY), 4000),
        (Rules("m", defaults={"tokens": "3000"}), (SUMMARY,), 3000),
        (Rules("m", ceilings={"tokens": 2500}), (), 2500),
    ],
)
def test_tokens_follow_the_strategy_unless_somebody_set_them(rules: Rules, stored: Stored, tokens: int) -> None:
    assert rules.policy(Place("discord:1:2"), stored).tokens == tokens
