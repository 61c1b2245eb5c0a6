"""What makes a rule valid."""

from messages.events import Rule
from messages.parsing.values import Rejected
from messages.queries import MAX_LIMIT

MOST_FACTOR = 1e6


def check_rule(rule: Rule) -> None:
    if bool(rule.article_id) == bool(rule.category):
        raise Rejected("a rule needs either article_id or category")
    if rule.action == "pin" and rule.category:
        raise Rejected("a pin needs article_id")
    if rule.position is not None and (rule.action != "pin" or not 1 <= rule.position <= MAX_LIMIT):
        raise Rejected(f"position is for pins, and goes from 1 to {MAX_LIMIT}", rule.position)
    if (rule.action == "boost") != (rule.factor is not None):
        raise Rejected("a boost, and no other rule, needs a factor")
    if rule.factor is not None and not 1 / MOST_FACTOR <= rule.factor <= MOST_FACTOR:
        raise Rejected(f"factor is not between {1 / MOST_FACTOR:g} and {MOST_FACTOR:g}", rule.factor)
    if rule.starts_at_ms is not None and rule.ends_at_ms is not None and rule.ends_at_ms <= rule.starts_at_ms:
        raise Rejected("ends_at_ms is not after starts_at_ms")
