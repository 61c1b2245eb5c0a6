"""The editors' blocks, pins and boosts, as arrays for the kernels."""

from typing import Any

import numpy as np

from messages.events import Action, Rule, stable_key
from ranking.arrays import Records, kernel
from ranking.state.catalogue import NEVER, NO_ARTICLE, Catalogue
from ranking.stored import Stored

RULE = np.dtype(
    [
        ("article", np.int32),  # NO_ARTICLE if it is for a category
        ("category", np.int32),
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
        """Pins are in the order of their ids. The others are in that of their articles, so categories come first."""
        if action not in self._arrays:
            self._records |= {key: self._record(self.rules[key]) for key in self.rules.keys() - self._records.keys()}
            records = [self._records[key] for key, rule in sorted(self.rules.items()) if rule.action == action]
            self._arrays[action] = np.array(records if action == "pin" else sorted(records), RULE)
        return self._arrays[action]

    def _record(self, rule: Rule) -> tuple[float, ...]:
        catalogue = self._catalogue
        return (
            catalogue.row_of_key(stable_key(rule.article_id)) if rule.article_id else NO_ARTICLE,
            catalogue.categories[rule.category],
            catalogue.names[rule.publisher_id],
            catalogue.names[rule.portal_id],
            -NEVER if rule.starts_at_ms is None else rule.starts_at_ms,
            NEVER if rule.ends_at_ms is None else rule.ends_at_ms,
            (rule.position or 1) - 1,
            np.log(rule.factor or 1),
        )


@kernel
def in_force(rule: Any, request: Any) -> bool:
    return bool(
        rule.starts_ms <= request.now_ms < rule.ends_ms
        and (rule.publisher == 0 or rule.publisher == request.publisher)
        and (rule.portal == 0 or rule.portal == request.portal)
    )


@kernel
def matching(rules: Records, request: Any, article: int, category: int) -> tuple[int, float]:
    """How many of the rules are in force for this article, and the sum of their lifts."""
    count, lift, k = 0, 0.0, 0
    while k < len(rules) and rules[k].article == NO_ARTICLE:
        if rules[k].category == category and in_force(rules[k], request):
            count, lift = count + 1, lift + rules[k].lift
        k += 1
    end = len(rules)
    while k < end:
        middle = (k + end) // 2
        k, end = (middle + 1, end) if rules[middle].article < article else (k, middle)
    while k < len(rules) and rules[k].article == article:
        if in_force(rules[k], request):
            count, lift = count + 1, lift + rules[k].lift
        k += 1
    return count, lift
