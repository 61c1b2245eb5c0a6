from types import SimpleNamespace

import numpy as np

from nextread.report.comparison import comparison_of_simulation
from ranking.evaluation.margins import ClusterSums
from ranking.evaluation.timeline import Timeline


def test_a_simulations_report_shows_the_recall_that_is_printed():
    """39 of 86 is 45.349%, which is printed as 0.4535."""
    names, lists = ("served", "popular"), np.ones((86, 2, 10), np.int64)
    timeline, clusters = Timeline(names, days=1), ClusterSums(names)
    clusters.add(np.arange(86), timeline.add(np.zeros(86, np.int64), lists, np.array([1] * 39 + [2] * 47)))
    figures = SimpleNamespace(quality=timeline.quality(), margins=clusters.margins(), traffic=None)
    served, _ = comparison_of_simulation(figures, "fused").rows
    assert served.measures["recall"].value == figures.quality.overall.recall["served"] == 0.4535
