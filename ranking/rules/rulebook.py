"""The editors' blocks, pins and boosts, as arrays for the kernels."""

from typing import Any

import numpy as np

from messages.events import Action, Condition, Rule, stable_key
from ranking.arrays import Records, kernel
from ranking.state.catalogue import NEVER, NO_ARTICLE, Catalogue
from ranking.state.facets import AUTHOR, CATEGORY, KINDS, NO_FACET, TAG, facet_of_label, has_facet
from ranking.stored import Stored

RULE = np.dtype(
    [
        ("article", np.int32),  # NO_ARTICLE if it is for a facet
        ("facet", np.int64),
        ("reading_article", np.int32),  # likewise, its condition; neither is set if it has none
        ("reading_facet", np.int64),
        ("placement", np.int64),
        ("publisher", np.int32),
        ("portal", np.int32),
        ("starts_ms", np.int64),
        ("ends_ms", np.int64),
        ("slot", np.int32),
        ("lift", np.float32),
    ]
)


class Rulebook:
    rules: Stored[dict[str, Rule]]

    def __init__(self, catalogue: Catalogue) -> None:
        self.rules = {}
        self._catalogue = catalogue
        self._records: dict[str, tuple[float, ...]] = {}
        self._arrays: dict[Action, Records] = {}

    def put(self, rule: Rule) -> None:
        self.rules[rule.rule_id] = rule
        self._records[rule.rule_id] = self._record(rule)
        self._arrays.clear()

    def remove(self, rule_id: str) -> None:
        if self.rules.pop(rule_id, None):
            self._records.pop(rule_id, None)
            self._arrays.clear()

    def of(self, action: Action) -> Records:
        """Pins are in the order of their ids. The others are in that of their articles, so facets come first."""
        if action not in self._arrays:
            self._records |= {key: self._record(self.rules[key]) for key in self.rules.keys() - self._records.keys()}
            records = [self._records[key] for key, rule in sorted(self.rules.items()) if rule.action == action]
            self._arrays[action] = np.array(records if action == "pin" else sorted(records), RULE)
        return self._arrays[action]

    def _record(self, rule: Rule) -> tuple[float, ...]:
        catalogue = self._catalogue
        return (
            *self._subject(rule),
            *self._subject(rule.when_reading or Condition()),
            placement_key(rule.placement),
            catalogue.names[rule.publisher_id],
            catalogue.names[rule.portal_id],
            -NEVER if rule.starts_at_ms is None else rule.starts_at_ms,
            NEVER if rule.ends_at_ms is None else rule.ends_at_ms,
            (rule.position or 1) - 1,
            np.log(rule.factor or 1),
        )

    def _subject(self, named: Rule | Condition) -> tuple[int, int]:
        """An article or a facet."""
        if named.article_id:
            return self._catalogue.row_of_key(stable_key(named.article_id)), NO_FACET
        if label := named.tag or named.author:
            return NO_ARTICLE, facet_of_label(TAG if named.tag else AUTHOR, label)
        return NO_ARTICLE, self._catalogue.categories[named.category] * KINDS + CATEGORY


def placement_key(name: str | None) -> int:
    return stable_key(name) if name else 0


@kernel
def in_force(rule: Any, requests: Any, index: int) -> bool:
    request = requests.records[index]
    current = requests.facts[request.current]
    return bool(
        rule.starts_ms <= request.now_ms < rule.ends_ms
        and (rule.publisher == 0 or rule.publisher == request.publisher)
        and (rule.portal == 0 or rule.portal == request.portal)
        and (rule.placement == 0 or rule.placement == request.placement)
        and (rule.reading_article == NO_ARTICLE or rule.reading_article == request.current)
        and (rule.reading_facet == NO_FACET or has_facet(current, requests.facets, rule.reading_facet))
    )


@kernel
def matching(rules: Records, requests: Any, index: int, article: int, by_facet_too: bool) -> tuple[int, float]:
    """How many of the rules are in force for this article, and the sum of their lifts."""
    count, lift, k, facts = 0, 0.0, 0, requests.facts[article]
    while k < len(rules) and rules[k].article == NO_ARTICLE:
        if by_facet_too and has_facet(facts, requests.facets, rules[k].facet) and in_force(rules[k], requests, index):
            count, lift = count + 1, lift + rules[k].lift
        k += 1
    end = len(rules)
    while k < end:
        middle = (k + end) // 2
        k, end = (middle + 1, end) if rules[middle].article < article else (k, middle)
    while k < len(rules) and rules[k].article == article:
        if in_force(rules[k], requests, index):
            count, lift = count + 1, lift + rules[k].lift
        k += 1
    return count, lift
