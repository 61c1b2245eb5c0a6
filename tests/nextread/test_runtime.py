import logging

from nextread.runtime import WithoutRepeats


def test_a_warning_is_repeated_only_after_a_while():
    passes = WithoutRepeats().filter
    said = [(0, "down"), (1, "down"), (2, "slow"), (29, "down"), (31, "down")]
    records = [logging.makeLogRecord({"created": s, "msg": text, "levelno": logging.WARNING}) for s, text in said]
    assert list(map(passes, records)) == [True, False, True, False, True]
