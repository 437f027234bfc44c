import math
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.domain.errors import InputError
from bot.memory.periods import bounds, period, start

ZONE = "Asia/Seoul"


def seoul(text):
    return datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(ZONE)).timestamp() if text else math.inf


FRIDAY, EPOCH = seoul("2026-05-08 12:00"), "1970-01-01 09:00"


@pytest.mark.parametrize(
    ("text", "since", "until"),
    [
        ("2d", "2026-05-06 12:00", ""),
        ("last 3 days", "2026-05-05 12:00", ""),
        ("past week", "2026-05-01 12:00", ""),
        ("last two days", "2026-05-06 12:00", ""),
        ("last 24h", "2026-05-07 12:00", ""),
        ("last hour", "2026-05-08 11:00", ""),
        ("over the past 3 days", "2026-05-05 12:00", ""),
        ("for the last week", "2026-05-01 12:00", ""),
        ("since Monday morning", "2026-05-04", ""),
        ("yesterday afternoon", "2026-05-07 12:00", "2026-05-07 19:00"),
        ("last night", "2026-05-07 18:00", "2026-05-08 06:00"),
        ("2-4 May", "2026-05-02", "2026-05-05"),
        ("May 2-4, 2024", "2024-05-02", "2024-05-05"),
        ("May 2, 2024 to 4", "2024-05-02", "2024-05-05"),
        ("March to April 2024", "2024-03-01", "2024-05-01"),
        ("Dec 30 to Jan 2 2025", "2024-12-30", "2025-01-03"),
        ("2024-12-30 to Jan 2", "2024-12-30", "2025-01-03"),
        ("1 month", "2026-04-08 12:00", ""),
        ("since 5 hours ago", "2026-05-08 07:00", ""),
        ("999999999w", EPOCH, ""),
        ("since 9am", "2026-05-08 09:00", ""),
        ("since 18:00", "2026-05-07 18:00", ""),
        ("since yesterday 18:00", "2026-05-07 18:00", ""),
        ("today", "2026-05-08", ""),
        ("어제", "2026-05-07", "2026-05-08"),
        ("last week", "2026-04-27", "2026-05-04"),
        ("March", "2026-03-01", "2026-04-01"),
        ("Tuesday, May 5", "2026-05-05", "2026-05-06"),
        ("Since Monday", "2026-05-04", ""),
        ("since:2026-05-01", "2026-05-01", ""),
        ("since 2021", "2021-01-01", ""),
        ("after Monday", "2026-05-05", ""),
        ("before Dec 30", EPOCH, "2025-12-30"),
        ("until Monday", EPOCH, "2026-05-05"),
        ("after Monday and before Thursday", "2026-05-05", "2026-05-07"),
        ("between Tuesday and Thursday", "2026-05-05", "2026-05-08"),
        ("monday through wednesday", "2026-05-04", "2026-05-07"),
        ("Mon-Wed", "2026-05-04", "2026-05-07"),
        ("from Wednesday to Friday", "2026-05-06", ""),
        ("from Wednesday 18:00 to Friday 9:00", "2026-05-06 18:00", "2026-05-08 09:00"),
        ("May 2-4", "2026-05-02", "2026-05-05"),
        ("May 2 to May 10", "2026-05-02", ""),
        ("2026-04-29 09:00 to 12:00", "2026-04-29 09:00", "2026-04-29 12:00"),
        ("2026-04-29 09:00-12:00", "2026-04-29 09:00", "2026-04-29 12:00"),
        ("2026-04-29T09:00-01:00", "2026-04-29 19:00", ""),
        ("Monday 10pm to 2 am", "2026-05-04 22:00", "2026-05-05 02:00"),
        ("yesterday between 9am and noon", "2026-05-07 09:00", "2026-05-07 12:00"),
        ("9:00 to 11:00 Monday", "2026-05-04 09:00", "2026-05-04 11:00"),
    ],
)
def test_a_period_is_read_whole_in_the_time_zone(text, since, until):
    only = period(text, FRIDAY, ZONE)
    assert (only.since, only.until) == (seoul(since), seoul(until))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("since 9", "understand '9'"),
        ("between Monday and teatime", "understand 'teatime'"),
        ("last week evening", ""),
        ("today to yesterday", "ends before it starts"),
        *[(text, "") for text in ("2031-01-01", "soon", "not yesterday", "Monday and Wednesday", "Monday, May 5")],
        *[
            (text, "")
            for text in ("last week except Monday", "2026-02-30", "next week", "Monday to", "9999-12-31 to 9:00")
        ],
    ],
)
def test_what_is_not_wholly_understood_is_refused_with_examples(text, cause):
    with pytest.raises(InputError, match=f"{cause}.*7d, yesterday"):
        period(text, FRIDAY, ZONE)


@pytest.mark.parametrize(
    "typed",
    [{"after": "Monday", "before": "Thursday"}, {"since": "after Monday", "until": "wed"}, {"since": "Tue to Wed"}],
)
def test_filters_and_tools_take_the_same_words(typed):
    assert bounds(typed, FRIDAY, ZONE) == (seoul("2026-05-05"), seoul("2026-05-07"))


def test_a_start_refuses_an_end_that_it_would_drop():
    assert start("after Monday", FRIDAY, ZONE) == seoul("2026-05-05")
    with pytest.raises(InputError, match="no end"):
        start("Monday to Tuesday", FRIDAY, ZONE)


PIECES = "from between and to - before after 9:00 31 may mon 999999999w 0001-01-01 9999-12-31 999 years ago".split()  # noqa: SIM905


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=5))
def test_any_words_give_a_period_that_runs_forward_or_a_refusal(words):
    try:
        only = period(" ".join(words), FRIDAY, ZONE)
    except InputError as error:
        assert "7d, yesterday" in str(error)
    else:
        assert 0 <= only.since < only.until
