import pytest

from tests.timeline import Timeline, article, view


def test_popularity_halves_in_its_half_life():
    _, feature = Timeline().last([article("a"), article("b"), view(1, "a", 0), view(2, "b", 12)])
    assert feature("reads_6_minutes")["a"] == pytest.approx(0.25 + 0.05, abs=1e-4)


def test_freshness_beside_the_reader():
    shelf = [article("old", -300), article("mid", -100), article("new", -10), *(article(n, -400) for n in range(3))]
    _, feature = Timeline().last([*shelf, view(1, 0, -200), view(1, 1, -50), view(1, 2, 0)])
    names = ("old", "mid", "new")
    assert [feature("age")[name] for name in names] == pytest.approx([301, 101, 11], rel=1e-4)
    assert [feature("pageviews_since_published")[name] for name in names] == pytest.approx([3.5, 2.5, 1.5], rel=1e-4)
    assert [feature("age_at_last_visit")[name] for name in names] == pytest.approx([251, 51, 1], rel=1e-4)


def test_what_others_read_during_a_visit_was_probably_skipped():
    crowd = [view(n, "lead", 1) for n in range(9)]
    shelf = [article(name) for name in ("lead", "quiet", "x", "y")]
    _, feature = Timeline().last([*shelf, view("me", "x", 0), *crowd, view("me", "y", 120)])
    assert feature("skipped_last_visit")["lead"] == pytest.approx(9 / (10 + 10) + 0.002, rel=1e-4)
    assert feature("skipped_last_visit")["quiet"] == pytest.approx(0.002, rel=1e-4)


def test_a_category_that_the_reader_favours_is_lifted():
    shelf = [article(f"{category}{n}", category=category) for category in "sp" for n in range(8)]
    reads = [view(user, f"{category}{n}", n) for n in range(6) for user, category in (("other", "p"), ("me", "s"))]
    _, feature = Timeline().last(shelf + reads)
    usual = (6 + 1) / (12 + 10)
    assert feature("category_lift")["s7"] == pytest.approx((6 / usual + 10) / 16, rel=1e-4)
    assert feature("category_lift")["p7"] == pytest.approx(10 / 16, rel=1e-4)
