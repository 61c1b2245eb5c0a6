"""How new an article is: in itself, beside the one being read, and to this reader."""

from ranking.arrays import Floats, kernel
from ranking.requests import Requests, Views
from ranking.state.clock import MINUTE_MS, SESSION_GAP_MS

_LOOK_BACK = 64


class Freshness:
    features: tuple[str, ...] = (
        "age",
        # Readers work down a front page, which is roughly in order of age.
        *("newer_than_current", "older_than_current", "age_beside_session"),
        *("pageviews_since_published", "visits_since_published", "age_at_last_visit"),
        "paywalled",
    )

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
            out[0, index, position] = age + 1
            out[1, index, position] = max(born_ms - current_ms, 0) / MINUTE_MS + 1
            out[2, index, position] = max(current_ms - born_ms, 0) / MINUTE_MS + 1
            out[3, index, position] = (age + 5) / session_age
            out[4, index, position] = request.end - since + 0.5
            out[5, index, position] = visits + 0.5
            out[6, index, position] = max(last_visit_ms - born_ms, 0) / MINUTE_MS + 1
            out[7, index, position] = 1 + 2 * facts.paywalled
