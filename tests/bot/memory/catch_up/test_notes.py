"""Reading a model's notes, cutting chunks, and periods as people type them."""

import math
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from bot.domain.errors import InputError
from bot.domain.model_calls import Completion
from bot.memory.catch_up.chunks import cut
from bot.memory.catch_up.notes import _read
from bot.memory.periods import period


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


def seoul(text):
    return datetime.fromisoformat(text).replace(tzinfo=ZoneInfo("Asia/Seoul")).timestamp() if text else math.inf


@pytest.mark.parametrize(
    ("text", "since", "until"),
    [
        ("2d", "2026-05-06 12:00", ""),
        ("last 3 days", "2026-05-05 12:00", ""),
        ("past week", "2026-05-01 12:00", ""),
        ("5 hours", "2026-05-08 07:00", ""),
        ("last two days", "2026-05-06 12:00", ""),
        ("1 month", "2026-04-08 12:00", ""),
        ("since 9am", "2026-05-08 09:00", ""),
        ("since 18:00", "2026-05-07 18:00", ""),
        ("since yesterday 18:00", "2026-05-07 18:00", ""),
        ("Monday-Wednesday", "2026-05-04", "2026-05-07"),
        ("today", "2026-05-08", ""),
        ("yesterday", "2026-05-07", "2026-05-08"),
        ("어제", "2026-05-07", "2026-05-08"),
        ("last week", "2026-04-27", "2026-05-04"),
        ("Since Monday", "2026-05-04", ""),
        ("since:2026-05-01", "2026-05-01", ""),
        ("since 2026-05-07 18:30", "2026-05-07 18:30", ""),
        ("from Monday to Wednesday", "2026-05-04", "2026-05-07"),
        ("from Wednesday to Friday", "2026-05-06", ""),
        ("from Thursday to Saturday", "2026-05-07", ""),
        ("from Wednesday 18:00 to Friday 9:00", "2026-05-06 18:00", "2026-05-08 09:00"),
        ("999999999w", "1970-01-01 09:00", ""),
    ],
)
def test_a_period_is_read_in_the_time_zone(text, since, until):
    only = period(text, seoul("2026-05-08 12:00"), "Asia/Seoul")
    assert (only.since, only.until) == (seoul(since), seoul(until))


@pytest.mark.parametrize("text", ["until Monday", "since 9", "2031-01-01", "soon", "today to yesterday"])
def test_what_is_no_period_in_the_past_gets_examples(text):
    with pytest.raises(InputError, match="7d, yesterday"):
        period(text, seoul("2026-05-08 12:00"), "Asia/Seoul")
