import pytest

from bot.domain.text.message_traits import ASKS, traits
from bot.memory.search.question_forms import asks
from bot.turn.follow_ups import is_for_another


@pytest.mark.parametrize("text", ["أين المفتاح؟", "ቁልፉ የት ነው፧", "鍵はどこ？", "Πού είναι το κλειδί;", "the key⁉"])
def test_any_scripts_question_mark_makes_a_question(text):
    assert asks(text) and traits(text, 2) & ASKS
    assert not asks(text[:-1]) and not traits(text[:-1], 2) & ASKS


def test_thanks_with_an_arabic_question_mark_is_still_for_the_bot():
    assert is_for_another("thanks", ["Tom"], True) and not is_for_another("thanks؟", ["Tom"], True)
