import numpy as np

from streams.monitor.traffic import Traffic

START = 1_700_000_000_000


def test_percentiles_and_rates_by_hand():
    traffic, sent = Traffic(), np.full(100, START + 1000)
    traffic.add_lists(sent - np.array([12] * 90 + [400] * 10), sent)  # in the buckets 10-15 and 250-500
    traffic.add_look(START, lag=10, new_events=20, new_dead_letters=1)
    traffic.add_look(START + 500, lag=30, new_events=30, new_dead_letters=2)
    figures = traffic.figures(START + 10_000)
    assert figures.recent_latency_ms == {"p50": 12.8, "p95": 375, "p99": 475}
    assert (figures.recent_lists_per_s, figures.latency_sum_ms) == (10, 90 * 12 + 10 * 400)
    series = figures.series
    assert (series.lists_per_s, series.events_per_s, series.lag, series.dead_letters) == ([40], [20], [20], [3])

    later = traffic.figures(START + 2 * 3_600_000)
    assert (later.series.times_ms, later.recent_latency_ms["p50"], sum(later.latency_counts)) == ([], None, 100)
