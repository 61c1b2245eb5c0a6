"""How much each benchmark does."""

from typing import NamedTuple


class Sizes(NamedTuple):
    generated_readers: int = 3000
    warm_up: int = 20_000  # pageviews that train the model and warm every system
    effort: float = 0.3
    burst: int = 20_000  # pageviews of one throughput run
    run_s: float = 3.0  # of one latency run; other timed runs take a share of it
    recall_pageviews: int = 2000
    connections: tuple[int, ...] = (1, 8, 64, 256)
    most_batch: int = 512
    articles: tuple[int, int] = (8000, 800_000)
    readers: tuple[int, int, int] = (50_000, 1_000_000, 5_000_000)
    inputs: tuple[int, int] = (3000, 20_000)  # pageviews of a small and a large input
    arrivals: tuple[int, int] = (1, 200)
    mails: tuple[int, int] = (10_000, 100_000)
    soak_s: float = 360.0
    swap_s: float = 8.0
    swap_rate: int = 500


QUICK = Sizes(
    generated_readers=200,
    warm_up=2500,
    effort=0.2,
    burst=1000,
    run_s=0.6,
    recall_pageviews=100,
    connections=(1, 8),
    most_batch=8,
    articles=(1000, 5000),
    readers=(1000, 5000, 20_000),
    inputs=(500, 1000),
    arrivals=(1, 4),
    mails=(100, 3000),
    soak_s=3.0,
    swap_s=5.0,
    swap_rate=50,
)
