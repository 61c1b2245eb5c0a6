"""How new an article is: in itself, beside the one being read, and to this reader."""

from ranking.arrays import Floats, kernel
from ranking.features.declaration import Features
from ranking.requests import Requests, Views
from ranking.state.clock import MINUTE_MS, SESSION_GAP_MS

_FEATURES = Features()
_AGE = _FEATURES.add("age", "new")
# Readers work down a front page, which is roughly in order of age.
_NEWER_THAN_CURRENT = _FEATURES.add("newer_than_current")
_OLDER_THAN_CURRENT = _FEATURES.add("older_than_current")
_AGE_BESIDE_SESSION = _FEATURES.add("age_beside_session", "new")
_PAGEVIEWS_SINCE_PUBLISHED = _FEATURES.add("pageviews_since_published", "new")
_VISITS_SINCE_PUBLISHED = _FEATURES.add("visits_since_published", "new")
_AGE_AT_LAST_VISIT = _FEATURES.add("age_at_last_visit", "new")
_PAYWALLED = _FEATURES.add("paywalled")
_LOOK_BACK = 64


class Freshness:
    features = _FEATURES

    def describe(self, views: Views, requests: Requests, out: Floats) -> None:
        _describe(requests, out)


@kernel
def _describe(requests: Requests, out: Floats) -> None:
    reads = requests.reads
    for index in range(len(requests.records)):
        request = requests.records[index]
        first = max(request.start, request.end - _LOOK_BACK)
        current_ms = requests.facts[reads[request.end - 1].article].born_ms if request.end > first else request.now_ms
        session_start, session_age = request.end, 1.0
        while session_start > first:
            session_start -= 1
            if request.end - session_start <= 3:
                session_age *= (
                    max(request.now_ms - requests.facts[reads[session_start].article].born_ms, 0) / MINUTE_MS + 5
                )
            if session_start == first or reads[session_start].ms - reads[session_start - 1].ms > SESSION_GAP_MS:
                break
        session_age **= 1 / max(min(request.end - session_start, 3), 1)
        last_visit_ms = reads[session_start - 1].ms if session_start > first else 0
        for position in range(out.shape[2]):
            facts = requests.facts[requests.candidates[index, position]]
            born_ms = facts.born_ms if position < request.count else request.now_ms
            since, visits = request.end, 0
            while since > first and reads[since - 1].ms > born_ms:
                since -= 1
                visits += since == request.end - 1 or reads[since + 1].ms - reads[since].ms > SESSION_GAP_MS
            age = max(request.now_ms - born_ms, 0) / MINUTE_MS
            out[_AGE, index, position] = age + 1
            out[_NEWER_THAN_CURRENT, index, position] = max(born_ms - current_ms, 0) / MINUTE_MS + 1
            out[_OLDER_THAN_CURRENT, index, position] = max(current_ms - born_ms, 0) / MINUTE_MS + 1
            out[_AGE_BESIDE_SESSION, index, position] = (age + 5) / session_age
            out[_PAGEVIEWS_SINCE_PUBLISHED, index, position] = request.end - since + 0.5
            out[_VISITS_SINCE_PUBLISHED, index, position] = visits + 0.5
            out[_AGE_AT_LAST_VISIT, index, position] = max(last_visit_ms - born_ms, 0) / MINUTE_MS + 1
            out[_PAYWALLED, index, position] = 1 + 2 * facts.paywalled
