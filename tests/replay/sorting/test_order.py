from random import Random

import pyarrow as pa
import pytest

from messages.events import Article, Pageview
from messages.parsing.settings import InputSettings
from replay import log as log_module
from replay.log import open_log
from replay.sorting import spool
from replay.sorting.distinct import DistinctCount
from replay.sorting.external import sort_tables


@pytest.fixture(autouse=True)
def tiny_chunks(monkeypatch):
    monkeypatch.setattr(spool, "GROUP_BYTES", 200)
    monkeypatch.setattr(log_module, "_ARRIVALS_A_CHUNK", 2)


def write_csv(path, header, rows):
    path.write_text("\n".join([header, *(",".join("" if cell is None else str(cell) for cell in row) for row in rows)]))
    return str(path)


def slow_merge(rows, articles):
    pageviews = sorted(dict.fromkeys(Pageview(*row) for row in rows), key=lambda pageview: pageview.timestamp_ms)
    dated = sorted((a for a in articles if a.published_at_ms is not None), key=lambda a: a.published_at_ms)
    undated = {a.article_id: a for a in articles if a.published_at_ms is None}
    events = []
    for pageview in pageviews:
        while dated and dated[0].published_at_ms <= pageview.timestamp_ms:
            events.append(dated.pop(0))
        if pageview.article_id in undated:
            events.append(undated.pop(pageview.article_id))
        events.append(pageview)
    return [*events, *dated, *undated.values()]


@pytest.mark.parametrize("seed", range(40))
def test_overlapping_unsorted_files_merge_as_the_slow_way_does(tmp_path, seed):
    random = Random(seed)
    span = random.choice([1, 8, 200])
    files = [
        [(random.choice("uvw"), str(random.randrange(15)), 10 + random.randrange(span)) for _ in range(rows)]
        for rows in random.choices([0, 1, 40], k=4)
    ]
    articles = [
        Article(str(number), published_at_ms=random.choice([None, random.randrange(span + 20)]))
        for number in random.sample(range(20), 14)
    ]
    paths = [write_csv(tmp_path / f"{n}.csv", "user_id,article_id,timestamp_ms", rows) for n, rows in enumerate(files)]
    catalogue = [(article.article_id, article.published_at_ms) for article in articles]
    expected = slow_merge([row for rows in files for row in rows], articles)

    with open_log(
        paths, [write_csv(tmp_path / "a.csv", "article_id,published_at_ms", catalogue)], InputSettings()
    ) as log:
        for _ in range(2):
            chunks = list(log.events())
            assert all(chunks)
            assert [event for chunk in chunks for event in chunk] == expected
        assert (log.pageview_count, log.article_count) == (len(expected) - 14, 14)


def test_an_edit_arrives_when_it_was_made(tmp_path):
    versions = [("a", "edited", 5, 25), ("a", "draft", 5, 6), ("a", "first", 5, 6), ("a", "edited", 5, 25)]
    articles = write_csv(tmp_path / "a.csv", "article_id,title,published_at_ms,modified_at_ms", versions)
    pageviews = write_csv(tmp_path / "p.csv", "user_id,article_id,timestamp_ms", [("u", "a", 20), ("v", "a", 30)])
    with open_log([pageviews], [articles], InputSettings()) as log:
        events = [event for chunk in log.events() for event in chunk]
    assert [event.title if isinstance(event, Article) else event.user_id for event in events] == [
        "first",
        "u",
        "edited",
        "v",
    ]
    assert sum(found.count for found in log.counts.articles.skipped.values()) == 2


@pytest.mark.parametrize("seed", range(20))
def test_the_sort_is_stable_across_runs_and_never_splits_a_key(seed):
    random = Random(seed)
    span = random.choice([2, 30, 10**6, 2**60])
    table = pa.table({"key": [random.randrange(-span, span) for _ in range(600)], "row": range(600)})
    pieces = (table.slice(start, 25) for start in range(0, 600, 25))
    chunks = [chunk.to_pylist() for chunk in sort_tables(pieces, "key", random.choice([1, 900]), merge_width=5)]
    assert [row for chunk in chunks for row in chunk] == sorted(table.to_pylist(), key=lambda row: row["key"])
    assert all(chunks[index][-1]["key"] < chunks[index + 1][0]["key"] for index in range(len(chunks) - 1))


@pytest.mark.parametrize(("readers", "tolerance"), [(2000, 0), (40_000, 0.07)])
def test_readers_are_counted_exactly_up_to_the_capacity_and_closely_beyond(readers, tolerance):
    distinct = DistinctCount(capacity=2000)
    for start in range(0, 2 * readers, 500):
        distinct.add([b"%d" % (number % readers) for number in range(start, start + 500)])
    assert distinct.total() == pytest.approx(readers, rel=tolerance)
    assert distinct.estimated == bool(tolerance)
