import numpy as np

from ranking.rules.same_story import equal_bytes


def test_equal_bytes_are_counted_as_a_loop_would():
    pairs = np.random.default_rng(0).choice(np.uint8([0, 1, 127, 128, 129, 255]), (2000, 2, 8))
    pairs[0, 1] = pairs[0, 0]
    counted = [equal_bytes(*pair.view(np.uint64).ravel()) for pair in pairs]
    assert counted == (pairs[:, 0] == pairs[:, 1]).sum(axis=1).tolist()
