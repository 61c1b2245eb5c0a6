import pytest

from messages.errors import UserError
from messages.parsing.columns import InputSettings
from messages.parsing.times import AmbiguousDate, TimeReader, parse_time
from messages.parsing.values import Rejected

MS = 1_710_428_400_000  # 2024-03-14T15:00:00Z
HOUR_MS = 3_600_000
berlin = TimeReader(InputSettings(timezone="Europe/Berlin"))


@pytest.mark.parametrize(
    "written",
    [
        "2024-03-14T15:00:00Z",
        "2024-03-14T10:00:00-05:00",
        "2024-03-14 15:00:00.000000001+00",
        "2024-03-14 15:00:00 UTC",
        "2024-03-14T16:00",
        "20240314T160000",
        "2024/3/14 16:00:00",
        "14.03.2024 16:00",
        "14/03/2024 16:00",
        "3/14/2024 4:00:00 PM",
        *(kind(MS // 1000 * 1000**step) for step in range(4) for kind in (int, float, str)),
    ],
)
def test_one_moment_in_many_spellings(written):
    assert berlin.to_ms(written, "timestamp") == MS


def test_fractions_of_an_epoch_second_keep_their_millisecond():
    assert [berlin.to_ms(value, "t") for value in (1710428400.123, "1710428400,123")] == [MS + 123] * 2


def test_an_ambiguous_date_needs_the_order():
    with pytest.raises(AmbiguousDate, match="day and month"):
        berlin.to_ms("01/02/1970", "t")
    assert TimeReader(InputSettings(date_order="day-first")).to_ms("01/02/1970", "t") == 31 * 24 * HOUR_MS
    assert TimeReader(InputSettings(date_order="month-first")).to_ms("01/02/1970", "t") == 24 * HOUR_MS


@pytest.mark.parametrize("written", [45365.5, "20240314", "2024-02-30", "14/03/24", [], float("inf")])
def test_nothing_is_guessed(written):
    with pytest.raises(Rejected):
        berlin.to_ms(written, "timestamp")


def test_a_live_pageview_in_the_repeated_hour_is_the_one_at_hand():
    first = parse_time("2023-10-29T00:30:00Z", "UTC")
    assert berlin.to_ms("2023-10-29 02:30", "t") == first
    assert berlin.to_ms("2023-10-29 02:30", "t", wall_ms=first + 5) == first
    assert berlin.to_ms("2023-10-29 02:30", "t", wall_ms=first + HOUR_MS + 5) == first + HOUR_MS


def test_a_time_on_the_command_line():
    assert parse_time("2024-03-14 16:00\n", "Europe/Berlin") == MS
    for wrong in ("", "noon", "01/02/2024"):
        with pytest.raises(UserError):
            parse_time(wrong, "UTC")


@pytest.mark.parametrize(
    "text",
    [
        "Mon, 04 Mar 2024 10:00:00 GMT",
        "4 March 2024 05:00 EST",
        "Mon, 04 Mar 2024 10:00:00 -0000",
        "Mon, 04 Mar 2024 15:30:00 +05:30",
        "Mon, 04 Mar 2024 11:00:00 CET",
        "Mon, 04 Mar 2024 19:00:00",
    ],
)
def test_the_dates_of_feeds(text):
    assert parse_time(text, "Asia/Tokyo") == 1_709_546_400_000
