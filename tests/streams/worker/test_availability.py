from streams.worker.availability import Availability


def caught_up(shards):
    availability = Availability(0)
    availability.catch_up_to = 10
    availability.note_answered(9, shards)
    assert availability.shards(0) == set()
    availability.note_answered(10, shards)
    assert availability.shards(1) == shards
    return availability


def test_after_a_pause_a_worker_catches_up_before_it_answers():
    availability = caught_up({0})
    assert (availability.shards(20), availability.catch_up_to) == (set(), None)


def test_a_short_rebalance_interrupts_only_the_shards_that_another_worker_has_had():
    availability = caught_up({0, 1})
    availability.begin_rebalance(1)
    assert availability.shards(3) == {0, 1}
    availability.end_rebalance(undisturbed={1, 2})
    availability.note_answered(11, {0, 1, 2})
    assert availability.shards(4) == {1}


def test_a_long_rebalance_is_not_bridged():
    availability = caught_up({0})
    availability.begin_rebalance(1)
    assert [bool(availability.shards(second)) for second in range(2, 19, 2)] == [True] * 8 + [False]
