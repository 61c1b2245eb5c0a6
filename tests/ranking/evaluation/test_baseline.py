from messages.events import Pageview, stable_key
from ranking.evaluation.baseline import PopularBaseline


def test_it_lists_the_portals_most_read_that_the_reader_has_not_and_never_looks_ahead():
    reads = [("u", "a"), ("v", "a"), ("v", "b"), ("w", "c"), ("x", "c"), ("y", "c"), ("v", "b"), ("z", "d")]
    views = [Pageview(user, article, 1000 + i, portal_id="north") for i, (user, article) in enumerate(reads)]
    views.append(Pageview("s", "e", 2000, portal_id="south"))
    names = {stable_key(name): name for name in "abcde"}
    for size in (1, len(views)):
        baseline = PopularBaseline()
        lists = [row for i in range(0, len(views), size) for row in baseline.answer(views[i : i + size]).lists.tolist()]
        spelt = ["".join(names[key] for key in row if key) for row in lists]
        assert spelt == ["", "", "", "ab", "ab", "ab", "c", "cab", ""]
