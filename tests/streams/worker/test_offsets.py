from streams.kafka.journal import Entry
from streams.worker.offsets import WorkerOffsets


def entries(first, last):
    return [Entry(offset, 10 * offset, []) for offset in range(first, last + 1)]


def stands_at(offsets):
    return offsets.saved, offsets.answered, offsets.folded


def test_a_save_vouches_only_for_what_was_answered_when_it_began():
    offsets = WorkerOffsets(5, in_snapshot=5)
    offsets.note_answered(entries(5, 7))
    checkpoint = offsets.checkpoint()
    offsets.note_answered(entries(8, 9))
    offsets.note_saved(checkpoint)
    assert (checkpoint, stands_at(offsets), offsets.has_unsaved) == ((8, 70), (8, 10, 10), True)
    offsets.note_saved(offsets.checkpoint())
    assert not offsets.has_unsaved


def test_a_shard_that_is_behind_is_answered_again_and_nothing_is_folded_twice():
    offsets = WorkerOffsets(10, in_snapshot=None)
    offsets.take_over([10, 6])
    assert (stands_at(offsets), offsets.checkpoint()) == ((6, 6, 10), (6, 0))
    assert [offsets.is_folded(entry) for entry in entries(9, 10)] == [True, False]
    offsets.note_answered(entries(6, 7))
    assert stands_at(offsets) == (6, 8, 10)
    offsets.note_answered(entries(8, 11))
    assert stands_at(offsets) == (6, 12, 12)


def test_shards_that_are_ahead_skip_no_entry_of_the_signals():
    offsets = WorkerOffsets(3, in_snapshot=3)
    offsets.take_over([8, 9])
    assert stands_at(offsets) == (3, 3, 3)


def test_a_snapshot_is_stale_once_more_is_folded():
    offsets = WorkerOffsets(3, in_snapshot=3)
    assert not offsets.is_snapshot_stale and WorkerOffsets(3, in_snapshot=None).is_snapshot_stale
    offsets.note_folded(7)
    assert (stands_at(offsets), offsets.is_snapshot_stale) == ((7, 7, 7), True)
    offsets.note_snapshot()
    assert not offsets.is_snapshot_stale
