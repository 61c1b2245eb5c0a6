import pytest

from messages.errors import UserError
from messages.parsing.settings import InputSettings
from messages.parsing.times import TimeReader, parse_time
from messages.parsing.values import Rejected
from messages.parsing.written_times import AmbiguousDate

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
        "1.7104284E9",
        *("202403141600", 202403141600, 20240314160000, 20240314160000.0, "20240314160000000"),
        *("14 March 2024 16:00", "March 14th, 2024 at 4:00 p.m.", "14-MAR-2024 16:00:00", "Do., 14. März 2024, 16:00"),
        *(
            "14/Mar/2024:10:00:00 -0500",
            "Thu Mar 14 15:00:00 UTC 2024",
            "Thu Mar 14 16:00:00 2024",
            "14MAR2024:16:00:00",
        ),
        "Thu Mar 14 2024 17:00:00 GMT+0200 (Eastern European Standard Time)",
        *("2024-03-14 08:00:00.000 -0700", "2024-03-14 15:00:00.000 Z", "2024-03-14 15:00:00 +0000 UTC"),
        *("2024-03-15 00:00:00.000 Asia/Tokyo", "2024-03-14T16:00:00+01:00[Europe/Berlin]", "14 Mar 2024 16:00 XYZ"),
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


@pytest.mark.parametrize(
    "written",
    [
        45365.5,
        "20241314",
        "2024-02-30",
        "14/03/24",
        "14 Mar 24 10:00",
        "March 2024",
        "14 marraskuuta 2024",
        [],
        float("inf"),
    ],
)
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


def test_a_date_as_digits_is_local_midnight_but_not_in_a_column_of_milliseconds():
    assert berlin.to_ms(20240314, "t") == MS - 16 * HOUR_MS
    assert berlin.to_ms(202403141600, "t_ms") == 202403141600


def test_a_zone_that_is_not_known_is_not_taken_for_utc():
    with pytest.raises(Rejected, match="--timezone"):
        TimeReader(InputSettings()).to_ms("14 Mar 2024 16:00 IST", "t")


@pytest.mark.parametrize(
    ("time_format", "written", "expected"),
    [
        ("%Y%m%d%H", 2024031416, MS),
        ("%d%m%Y%H%M", 10320241600, MS - 13 * 24 * HOUR_MS),  # the number has lost its first zero
        ("%d-%b-%y %H.%M", "14-MAR-24 16.00", MS),
        ("%d.%m.%y %H:%M %Z", "14.03.24 15:00 UTC", MS),
        ("%d.%m.%y", "2024-03-14T15:00Z", MS),
        ("%d.%m.%y", "Thu, 14 Mar 2024 15:00:00 GMT", MS),
        ("%d%m%Y%H%M", MS // 1000, MS),
        ("excel", "45365,6666667", MS),
        ("s", 86_400, 24 * HOUR_MS),
        ("ms", 202403141600, 202403141600),
    ],
)
def test_an_explicit_format(time_format, written, expected):
    assert TimeReader(InputSettings(timezone="Europe/Berlin", time_format=time_format)).to_ms(written, "t") == expected


@pytest.mark.parametrize(("time_format", "written"), [("%d/%m/%Y", "03/14/2024"), ("%Y%m%d%H", 1710428400)])
def test_what_does_not_fit_the_format_is_not_read_another_way(time_format, written):
    with pytest.raises(Rejected, match="does not fit"):
        TimeReader(InputSettings(time_format=time_format)).to_ms(written, "t")


@pytest.mark.parametrize("time_format", ["yyyy-MM-dd", "%H:%M", "%Q", "%Y%Y"])
def test_a_format_that_gives_no_date_is_refused(time_format):
    with pytest.raises(UserError, match="gives no date"):
        InputSettings(time_format=time_format)
