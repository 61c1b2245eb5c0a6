import pytest

from messages.recommendations import Item, Recommendation
from nextread.report.charts import chart
from nextread.report.samples import Sample, Samples
from nextread.report.verdict import verdict
from ranking.evaluation.intervals import Interval


@pytest.mark.parametrize(
    ("lead", "headline", "grounds"),
    [
        (Interval(0.06, 0.01), "more often than any alternative", "“follow”, held it in 62.0%. The gap of 6.0 ± 1.0"),
        (Interval(-0.06, 0.01), "“follow” foresaw the next read more often", "held it in 74.0%"),
        (Interval(0.01, 0.02), "too close to tell", "may be chance"),
        (Interval(0.3, None), "too short for a verdict", "1,200 times. In 68.0% of those"),
    ],
)
def test_the_verdict_claims_no_more_than_the_interval_allows(lead, headline, grounds):
    said = verdict("fused", Interval(0.68, 0.02), 1200, "follow", lead)
    assert headline in said[0] and grounds in said[1]


def test_a_sample_is_a_list_with_the_next_read_of_the_same_visit():
    def lists(reader, *reads):
        return [
            Recommendation("", reader, name, minute * 60_000, "", 1, [Item(f"after {name}")]) for name, minute in reads
        ]

    samples = Samples()
    samples.add(lists("stays", ("a", 0), ("b", 1), ("c", 2), ("a", 3)) + lists("leaves", ("a", 0), ("b", 60)))
    assert samples.chosen() == [Sample(["a", "b"], ["after b"], "c")]


def test_a_curve_keeps_its_gaps_and_a_lone_point_is_a_dot():
    drawn = chart("", [0, 1, 2, 4], {"ours": [0.1, 0.2, None, 0.35], "never ran": [None] * 4}, ".0%")
    assert drawn.paths == {"ours": "M0.0 75.0h0L25.0 50.0M100.0 12.5h0"}
    assert drawn.levels == ["40%", "20%", "0%"]
