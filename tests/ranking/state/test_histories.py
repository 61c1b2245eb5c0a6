import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ranking.state.catalogue import Catalogue
from ranking.state.histories import MOST_READS, READ, Reader
from ranking.state.stored_histories import from_stored, to_stored
from tests.timeline import MINUTE, NOON, view


def history(events, catalogue):
    reader = Reader()
    for event in events:
        reader.add(event, catalogue.row(event.article_id, 0))
    return reader


def reads(reader, catalogue):
    return [
        ((ms - NOON) // MINUTE, catalogue.ids[row], depth)
        for ms, row, depth in np.frombuffer(reader.reads, READ).tolist()
    ]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from("abc"), st.sampled_from([None, 0.25, 1.0]))))
def test_order_and_repeats_change_nothing_but_the_depth(sent):
    catalogue, deepest = Catalogue(), {}
    for minute, name, depth in sent:
        deepest[minute, name] = max(deepest.get((minute, name), -1), -1 if depth is None else depth)
    found = reads(
        history([view(1, name, minute, fraction_read=depth) for minute, name, depth in sent], catalogue), catalogue
    )
    assert sorted(found) == sorted((*key, depth) for key, depth in deepest.items())
    assert [read[0] for read in found] == sorted(read[0] for read in found)


def test_only_the_last_reads_of_the_last_year_are_kept():
    catalogue, day = Catalogue(), 1440
    many = reads(history([view(1, n, n) for n in range(MOST_READS + 401)], catalogue), catalogue)
    assert (len(many), many[0][1]) == (MOST_READS, "401")
    sparse = history([view(1, "old", 0), view(1, "kept", 200 * day), view(1, "new", 400 * day)], catalogue)
    assert [name for _, name, _ in reads(sparse, catalogue)] == ["kept", "new"]


def test_rereading_pushes_no_article_out():
    catalogue = Catalogue()
    reader = history([view(1, "first", 0), *(view(1, n % 3, n) for n in range(1, 3 * MOST_READS))], catalogue)
    assert reads(reader, catalogue)[0][1] == "first"
    assert len(reads(reader, catalogue)) <= 2400


def test_another_process_reads_a_stored_history():
    here, there = Catalogue(), Catalogue()
    there.row("42", 0)
    stored = to_stored(history([view(1, "042", 0, fraction_read=0.5), view(1, "42", 1, portal_id="p")], here), here)
    reader = from_stored(stored, there)
    there.row("042", 0)
    assert reads(reader, there) == [(0, "042", 0.5), (1, "42", -1)]
    assert (reader.portal_id, reader.latest_ms) == ("p", NOON + MINUTE)
