"""At a weight of 1, a news value of 1 makes an article's odds ten times as high, and one of 0 a tenth."""

import math

from ranking.arrays import kernel
from ranking.requests import Requests
from ranking.rules.draft import Draft

_FROM_END_TO_END = math.log(100)


@kernel
def apply_news_values(draft: Draft, requests: Requests, weight: float) -> None:
    for index in range(len(requests.records)):
        for position in range(requests.records[index].count):
            value = requests.facts[requests.candidates[index, position]].news_value
            draft.scores[index, position] += weight * _FROM_END_TO_END * value
