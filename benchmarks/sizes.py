"""How much each benchmark does."""

from typing import NamedTuple


class Sizes(NamedTuple):
    generated_readers: int = 3000
    warm_up: int = 20_000  # pageviews that train the model and warm every system
    effort: float = 0.3
    burst: int = 20_000  # pageviews of one throughput run
    run_s: float = 3.0  # of one latency run; other timed runs take a share of it
    untimed_s: float = 20.0  # of load, in which Java compiles the broker
    recall_pageviews: int = 2000
    texts: int = 1000
    idle_s: float = 60.0
    snapshot_every_s: float = 15.0
    backtested: tuple[int, int] = (3_000_000, 30_000_000)
    trained_on: int = 4_500_000
    connections: tuple[int, ...] = (1, 8, 64, 256)
    most_batch: int = 512
    articles: tuple[int, int] = (8000, 800_000)
    readers: tuple[int, int, int] = (50_000, 1_000_000, 5_000_000)
    inputs: tuple[int, int] = (3000, 20_000)  # pageviews of a small and a large input
    rows: tuple[int, int] = (2000, 200_000)  # of a file
    with_options: tuple[int, int] = (3000, 30_000)  # pageviews of a backtest
    arrivals: tuple[int, int] = (1, 200)
    mails: tuple[int, int] = (10_000, 100_000)
    soak_s: float = 1200.0
    swap_s: float = 8.0
    swap_rate: int = 500


QUICK = Sizes(
    generated_readers=200,
    warm_up=2500,
    effort=0.2,
    burst=1000,
    run_s=0.6,
    untimed_s=0.3,
    recall_pageviews=100,
    texts=20,
    idle_s=2.0,
    snapshot_every_s=4.0,
    backtested=(1, 20_000),
    trained_on=10_000,
    connections=(1, 8),
    most_batch=8,
    articles=(1000, 5000),
    readers=(1000, 5000, 20_000),
    inputs=(500, 1000),
    rows=(100, 500),
    with_options=(600, 3000),
    arrivals=(1, 4),
    mails=(100, 3000),
    soak_s=3.0,
    swap_s=5.0,
    swap_rate=50,
)
