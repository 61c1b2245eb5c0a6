import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from serving.models.batches import in_halves

PLANES = np.arange(2 * 101 * 3).reshape(2, 101, 3)
REQUEST = {"candidates": PLANES[0], "showings": PLANES, "vectors": np.arange(7)}


def score(inputs):
    return {"fused": inputs["candidates"] + inputs["vectors"].sum(), "text": -inputs["showings"]}


def test_the_halves_run_at_the_same_time_and_give_the_whole():
    both = threading.Barrier(2, timeout=30)
    with ThreadPoolExecutor(1) as helper:
        outputs = in_halves(lambda inputs: (both.wait(), score(inputs))[1], REQUEST, helper)
    np.testing.assert_equal(outputs, score(REQUEST))


def test_a_helper_that_has_not_begun_is_not_waited_for():
    scored = threading.Event()
    with ThreadPoolExecutor(1) as helper:
        held_up = helper.submit(scored.wait, 30)
        outputs = in_halves(score, REQUEST, helper)
        scored.set()
    assert held_up.result()
    np.testing.assert_equal(outputs, score(REQUEST))


def test_a_failure_in_the_later_half_reaches_the_caller():
    def fail_late(inputs):
        return 1 / 0 if inputs["candidates"][0, 0] else score(inputs)

    with ThreadPoolExecutor(1) as helper, pytest.raises(ZeroDivisionError):
        in_halves(fail_late, REQUEST, helper)
