"""Reading a model's notes, and cutting chunks."""

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from bot.domain.model_calls import Completion
from bot.memory.catch_up.plan import cut
from bot.memory.catch_up.points import _read


@pytest.mark.parametrize(
    ("text", "notes"),
    [
        ("**Decisions:**\n- Launch moves [2, 4]\n\n2. Bo leads [3]", [("Launch moves", [2, 4]), ("Bo leads", [3])]),
        ("[1] Launch moves", [("Launch moves", [1])]),
        ("Launch moves [77]", [("Launch moves (77)", [])]),
        ("Use Postgres[2]\n---\nAda owns it [lines 3, 4]", [("Use Postgres", [2]), ("Ada owns it", [3, 4])]),
        ("**Decisions**\nLaunch moves [1]", [("Launch moves", [1])]),
        ("Nothing.", []),
        ("There were no decisions. NOTHING", []),
        ("**NOTHING** worth noting", []),
        ("Nothing works since the update [1]", [("Nothing works since the update", [1])]),
        ("출시는 금요일[2]", [("출시는 금요일", [2])]),
    ],
)
def test_notes_are_read_as_models_write_them(text, notes):
    assert _read(Completion(text), range(1, 5)) == notes


def test_a_note_that_was_cut_off_is_dropped():
    assert _read(Completion("Launch moves [1]\nThe budget is 1", truncated=True), range(1, 5)) == [
        ("Launch moves", [1])
    ]


@seed(1)
@given(st.lists(st.integers(1, 150), max_size=200))
def test_chunks_keep_every_item_in_order_and_within_the_size(sizes):
    chunks = cut(sizes, int, 100)
    assert [size for chunk in chunks for size in chunk] == sizes
    assert all(sum(chunk) <= 100 or len(chunk) == 1 for chunk in chunks)
