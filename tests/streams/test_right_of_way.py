import time
from types import SimpleNamespace

import pytest

from streams import right_of_way
from streams.right_of_way import RightOfWay, Usage
from streams.status.heartbeat import Heartbeat
from streams.status.roles import WorkerStatus


@pytest.mark.parametrize(("spare_cores", "busy_share", "rests"), [(0, 1, True), (1.5, 1, False), (0, 0.01, False)])
def test_the_trainer_rests_only_beside_a_busy_worker_on_a_full_machine(
    kafka, monkeypatch, spare_cores, busy_share, rests
):
    monkeypatch.setattr(right_of_way, "_machine_usage", lambda: Usage(now_s := time.monotonic(), spare_cores * now_s))
    waits = []
    with Heartbeat(kafka, "worker", lambda: WorkerStatus(busy_s=busy_share * time.monotonic())):
        way = RightOfWay(kafka, SimpleNamespace(wait=waits.append))
        for _ in range(60 if rests else 4):
            time.sleep(0.65)
            way.give()
            if waits:
                break
    assert bool(waits) == rests
