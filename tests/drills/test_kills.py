"""Nothing is lost or counted twice, whatever dies."""

import random
import time

from nextread.local.ports import free_port
from replay.newsroom import generate
from tests.load import Load, assert_counts_are_exact, assert_every_pageview_has_a_list, assert_histories_are_whole
from tests.running import Running

VICTIMS = ["worker-1", "kafka", "intake", "everything"]
QUICK_TRAINING = {"NEXTREAD_TRAINING__EFFORT": "0.1"}


def test_kills_lose_nothing_and_count_nothing_twice(tmp_path):
    chance, newsroom = random.Random(1), generate(1, days=2, readers=1000)
    options = "--workers", 2, "--kafka-port", free_port()
    with Running(tmp_path / "data", *options, env=QUICK_TRAINING) as service:
        service.settle(workers=2)
        load = Load(service.kafka, newsroom.events())
        for victim in VICTIMS:
            time.sleep(chance.uniform(0.2, 4))
            if victim == "everything":
                service.kill_everything()
                service.start()
            else:
                service.kill(victim)
        load.finish()
        service.settle(workers=2)
        assert_every_pageview_has_a_list(service, newsroom.pageviews)
        assert_histories_are_whole(service, newsroom.pageviews)
    assert_counts_are_exact(service.folder, newsroom.pageviews)
