"""The articles that editors have pinned or boosted, which no other source might offer."""

from ranking.arrays import Records, kernel
from ranking.requests import Lists, begin_promotions, offer
from ranking.rules.rulebook import in_force


@kernel
def offer_promoted(lists: Lists, rules: Records, quota: int) -> None:
    for index in range(len(lists.asks) if len(rules) else 0):
        begin_promotions(lists, index)
        ask = lists.asks[index]
        wanted = ask.count + quota
        for k in range(len(rules) - 1, -1, -1):
            if ask.count < wanted and rules[k].lift >= 0 and in_force(rules[k], ask):
                offer(lists, index, rules[k].article)
