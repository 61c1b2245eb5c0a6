from typing import Any

import orjson
import pytest

from messages.events import Rule, RuleRemoval
from messages.parsing.parser import Parser, to_json
from messages.parsing.settings import InputSettings
from messages.parsing.values import Rejected

PARSER = Parser(InputSettings())


def test_a_rule_is_read_back_as_it_was_written() -> None:
    rule = Rule("lead", "pin", "a-1", portal_id="coast", ends_at_ms=1_709_553_600_000, position=2)
    assert PARSER.rule(b"lead", to_json(rule)) == rule
    assert PARSER.rule(b"lead", None) == RuleRemoval("lead")


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"action": ["pin"], "article_id": "a"}, "action is none of block, pin, boost"),
        ({"action": "block"}, "either article_id or category"),
        ({"action": "block", "article_id": "a", "portal": "coast"}, "no such field: 'portal'"),
        ({"action": "block", "article_id": "a", "rule_id": "other"}, "rule_id"),
        ({"action": "pin", "category": "sport"}, "a pin needs article_id"),
        ({"action": "pin", "article_id": "a", "position": 0}, "from 1 to 100"),
        ({"action": "pin", "article_id": "a", "position": 1.5}, "whole number"),
        ({"action": "boost", "article_id": "a"}, "needs a factor"),
        ({"action": "boost", "article_id": "a", "factor": 0}, "factor is not between"),
        ({"action": "block", "article_id": "a", "starts_at_ms": 2 * 10**12, "ends_at_ms": 10**12}, "not after"),
    ],
)
def test_a_bad_rule_is_refused(fields: dict[str, Any], reason: str) -> None:
    with pytest.raises(Rejected, match=reason):
        PARSER.rule(b"id", orjson.dumps(fields))
