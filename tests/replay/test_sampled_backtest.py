"""A busy site's backtest, with the limit of a busy day lowered to fit the generated newsroom."""

import pytest

import nextread
from replay.newsroom import generate
from training.data import sampling


def test_a_sample_is_scored_unless_the_lists_are_wanted(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "_MOST_PAGEVIEWS_A_DAY", 1500)
    (newsroom := generate(days=0.9, readers=1500)).write(tmp_path)
    files = tmp_path / "pageviews.parquet", tmp_path / "articles.parquet"
    options = {"settings": {"training": {"first_after_pageviews": 10**9}}, "on_orders": False}
    whole, sampled = (
        nextread.backtest(*files, on_lists=wanted, report=tmp_path / f"{wanted}.html", **options)
        for wanted in (True, False)
    )

    assert (whole.one_reader_in, len(whole.lists)) == (1, len(newsroom.pageviews))
    assert sampled.one_reader_in > 1
    assert f"one reader in {sampled.one_reader_in}" in (tmp_path / "False.html").read_text()
    assert "one reader in" not in (tmp_path / "True.html").read_text()
    ours, all_readers = (result.figures["follow"]["all"] for result in (sampled, whole))
    assert ours["questions"] < 0.7 * all_readers["questions"]
    assert ours["recall"] == pytest.approx(all_readers["recall"], abs=0.06)
