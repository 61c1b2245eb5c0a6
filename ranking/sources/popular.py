"""The most read articles of each portal, at a short and a long half-life."""

import numpy as np

from ranking.arrays import Doubles, Floats, Rows, grown, kernel
from ranking.features.declaration import Features
from ranking.requests import NO_REQUEST, Requests, Views, begin_offers, offer
from ranking.sources.protocol import SourceInputs
from ranking.stored import Stored

_HALF_LIVES = (0.3, 8.0)
CHART_LENGTH = 384
UNCHARTED = 1e-3


class Popular:
    _articles: Stored[Rows]
    _levels: Stored[Doubles]

    features = Features(portal_reads="trending")

    def __init__(self) -> None:
        self._articles = np.zeros((1, len(_HALF_LIVES), CHART_LENGTH), np.int32)
        # log2 of the decayed count, plus the news time in half-lives: decay then never changes the order.
        self._levels = np.full(self._articles.shape, -np.inf)

    def offer(self, inputs: SourceInputs, out: Floats) -> None:
        """Its feature is each offered article's recent reads on the reader's portal."""
        views, requests, [share] = inputs.views, inputs.requests, out
        quotas = inputs.quotas.popular_now, inputs.quotas.popular_lately
        scopes = max(views.scope.max(initial=0), requests.records["scope"].max(initial=0)) + 1
        self._articles, self._levels = grown(self._articles, int(scopes)), grown(self._levels, int(scopes), -np.inf)
        share.fill(UNCHARTED)
        _run(self._articles, self._levels, views, requests, quotas, share)


@kernel
def count_read(articles: Rows, levels: Doubles, article: int, level: float) -> None:
    place = 0
    while place < CHART_LENGTH - 1 and articles[place] != article and articles[place] != 0:
        place += 1
    if articles[place] == article:
        level += np.log2(1 + np.exp2(levels[place] - level))
    while place > 0 and levels[place - 1] <= level:
        articles[place], levels[place] = articles[place - 1], levels[place - 1]
        place -= 1
    articles[place], levels[place] = article, level


@kernel
def _run(
    articles: Rows, levels: Doubles, views: Views, requests: Requests, quotas: tuple[int, int], share: Floats
) -> None:
    for i in range(len(views.article)):
        index, news_time = views.request_index[i], views.news_time[i]
        if views.counted[i]:
            for chart in range(len(_HALF_LIVES)):
                scope = views.scope[i]
                count_read(
                    articles[scope, chart], levels[scope, chart], views.article[i], news_time / _HALF_LIVES[chart]
                )
        if index == NO_REQUEST:
            continue
        begin_offers(requests, index)
        request = requests.records[index]
        for position in range(request.count):  # a page comes with its candidates
            for place in range(CHART_LENGTH):
                if articles[request.scope, 0, place] == requests.candidates[index, position]:
                    share[index, position] += np.exp2(levels[request.scope, 0, place] - news_time / _HALF_LIVES[0])
                    break
        for chart in range(len(_HALF_LIVES)):
            wanted = request.count + quotas[chart]
            for place in range(CHART_LENGTH):
                article = articles[request.scope, chart, place]
                if request.count == wanted or article == 0:
                    break
                if offer(requests, index, article) and chart == 0:
                    share[index, request.count - 1] += np.exp2(
                        levels[request.scope, 0, place] - news_time / _HALF_LIVES[0]
                    )
