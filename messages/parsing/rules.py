"""An editor's rule, from its fields."""

from collections.abc import Mapping
from typing import Any, get_args

from messages.events import Action, Condition, Rule
from messages.parsing.fields import Fields
from messages.parsing.times import TimeReader
from messages.parsing.values import Rejected, to_id, to_number
from messages.rules import check_rule


def rule_from(rule_id: str, fields: Mapping[str, Any], times: TimeReader) -> Rule:
    message = Fields(fields)
    # A mistyped portal or end would make the rule hold everywhere, or for ever.
    if unknown := sorted(fields.keys() - set(Rule.__struct_fields__)):
        raise Rejected("a rule has no such field", unknown[0])
    if message.optional("rule_id", to_id) not in (None, rule_id):
        raise Rejected("rule_id is not the id that the rule is sent under")
    if (action := fields.get("action")) not in get_args(Action):
        raise Rejected(f"action is none of {', '.join(get_args(Action))}", action)
    position = message.optional("position", to_number)
    if position is not None and not position.is_integer():
        raise Rejected("position is not a whole number", position)
    rule = Rule(
        rule_id,
        fields["action"],
        article_id=message.optional("article_id", to_id),
        category=message.optional("category", to_id),
        publisher_id=message.optional("publisher_id", to_id),
        portal_id=message.optional("portal_id", to_id),
        starts_at_ms=message.optional("starts_at_ms", times.to_ms),
        ends_at_ms=message.optional("ends_at_ms", times.to_ms),
        position=None if position is None else int(position),
        factor=message.optional("factor", to_number),
        tag=message.optional("tag", to_id),
        author=message.optional("author", to_id),
        placement=message.optional("placement", to_id),
        when_reading=message.optional("when_reading", _to_condition),
    )
    check_rule(rule)
    return rule


def _to_condition(value: object, column: str) -> Condition | None:
    if value is None:
        return None
    if not isinstance(value, dict) or value.keys() - set(Condition.__struct_fields__):
        raise Rejected(f"{column} is not an object with one of {', '.join(Condition.__struct_fields__)}", value)
    return Condition(**{name: to_id(own, name) for name, own in value.items()})
