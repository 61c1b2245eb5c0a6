from hypothesis import given, settings
from hypothesis import strategies as st

from streams.intake.merge import GAP_WAIT_S, Merge

A, B = ("pageviews", 0), ("pageviews", 1)


def header(number):
    return b"replay-1" + number.to_bytes(8)


def test_nothing_passes_a_partition_that_is_still_being_fetched():
    merge = Merge()
    merge.add(A, 10, 0, None, "a10")
    merge.add(A, 30, 0, None, "a30")
    assert merge.release([B], 0) == []
    merge.add(B, 20, 0, None, "b20")
    assert merge.release([B], 0) == ["a10", "b20"]
    assert merge.release([], 0) == ["a30"]


def test_a_partition_keeps_its_own_order():
    merge = Merge()
    merge.add(A, 30, 0, None, "first")
    merge.add(A, 10, 0, None, "second")
    assert merge.release([], 0) == ["first", "second"]


def test_a_gap_that_never_closes_is_passed():
    merge = Merge()
    for number in (0, 2, 5):
        merge.add(A, 1, 0, header(number), number)
    assert merge.release([], 0) == [0]
    assert merge.release([], GAP_WAIT_S / 2) == []
    assert merge.release([], GAP_WAIT_S + 1) == [2, 5]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 3), max_size=40), st.randoms())
def test_a_replay_comes_out_in_its_order_however_it_is_fetched(partitions, random):
    queues = {partition: [n for n, at in enumerate(partitions) if at == partition] for partition in range(4)}
    merge, released = Merge(), []
    for partition in random.sample(partitions, len(partitions)):
        number = queues[partition].pop(0)
        merge.add(("pageviews", partition), number // 7, 0, header(number), number)
        released += merge.release([], 0)
    assert released == list(range(len(partitions)))
