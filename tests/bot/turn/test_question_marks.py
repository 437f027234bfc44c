import pytest

from bot.domain.text.message_traits import ASKS, traits
from bot.memory.search.question_forms import asks


@pytest.mark.parametrize("text", ["أين المفتاح؟", "ቁልፉ የት ነው፧", "鍵はどこ？", "Πού είναι το κλειδί;", "the key⁉"])
def test_any_scripts_question_mark_makes_a_question(text):
    assert asks(text) and traits(text, 2) & ASKS
    assert not asks(text[:-1]) and not traits(text[:-1], 2) & ASKS
