"""What makes a rule valid."""

from msgspec.structs import astuple

from messages.events import Rule
from messages.parsing.values import Rejected
from messages.placements import MAX_LIMIT

MOST_FACTOR = 1e6


def check_rule(rule: Rule) -> None:
    if sum(map(bool, (rule.article_id, rule.category, rule.tag, rule.author))) != 1:
        raise Rejected("a rule needs either article_id or category or tag or author")
    if rule.when_reading and sum(map(bool, astuple(rule.when_reading))) != 1:
        raise Rejected("when_reading needs either article_id or category or tag or author")
    if rule.action == "pin" and not rule.article_id:
        raise Rejected("a pin needs article_id")
    if rule.position is not None and (rule.action != "pin" or not 1 <= rule.position <= MAX_LIMIT):
        raise Rejected(f"position is for pins, and goes from 1 to {MAX_LIMIT}", rule.position)
    if (rule.action == "boost") != (rule.factor is not None):
        raise Rejected("a boost, and no other rule, needs a factor")
    if rule.factor is not None and not 1 / MOST_FACTOR <= rule.factor <= MOST_FACTOR:
        raise Rejected(f"factor is not between {1 / MOST_FACTOR:g} and {MOST_FACTOR:g}", rule.factor)
    if rule.starts_at_ms is not None and rule.ends_at_ms is not None and rule.ends_at_ms <= rule.starts_at_ms:
        raise Rejected("ends_at_ms is not after starts_at_ms")
