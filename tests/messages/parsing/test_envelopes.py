"""What Schema Registry, Kafka Connect and Debezium put around a message."""

import json
from contextlib import suppress

import pytest
from google.protobuf.type_pb2 import Field
from hypothesis import given, settings
from hypothesis import strategies as st

from messages.events import Article, Pageview, RuleRemoval, Withdrawal
from messages.page_events import Skip
from messages.parsing.envelopes import decode_key, decode_object
from messages.parsing.parser import Parser
from messages.parsing.settings import InputSettings
from messages.parsing.values import Rejected

MS = 1_709_546_400_000
FRAME = b"\0\0\0\1\x7b"
parser = Parser(InputSettings())
seeded = settings(derandomize=True, deadline=None, database=None)


def encoded(value):
    return json.dumps(value).encode()


def connect(payload, schema=None):
    return {"schema": schema or {"type": "struct", "fields": []}, "payload": payload}


def change(after, op="u"):
    return {"before": None, "after": after, "source": {"table": "articles"}, "op": op}


WRAPPINGS = [
    encoded,
    lambda fields: FRAME + encoded(fields),
    lambda fields: b"\1" + bytes(range(16)) + encoded(fields),
    lambda fields: b"\3\0" + bytes(range(16)) + encoded(fields),
    lambda fields: encoded(connect(fields)),
    lambda fields: encoded(connect(json.dumps(fields), {"type": "string"})),
    lambda fields: encoded(connect(change(fields))),
    lambda fields: FRAME + encoded(change(fields, "c")),
]


@seeded
@given(st.sampled_from(WRAPPINGS), st.text(min_size=1, max_size=9), st.integers(0, 2**40))
def test_a_message_means_the_same_in_every_envelope(wrapped, text, number):
    view = {"user_id": f"r{text}", "article_id": number, "timestamp_ms": MS}
    assert parser.pageview(wrapped(view), MS) == Pageview(f"r{text}", str(number), MS)
    assert parser.article(None, wrapped({"article_id": number, "title": text})) == Article(str(number), text)


names = st.sampled_from(["schema", "payload", "op", "after", "fields", "field", "name", "parameters", "__deleted"])
anything = st.recursive(
    st.none() | st.integers(0, 9) | st.sampled_from(["d", "org.apache.kafka.connect.data.Decimal"]) | names,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=3),
    max_leaves=8,
)


@seeded
@given(st.sampled_from([b"", FRAME]), st.binary(max_size=30) | st.builds(connect, anything, anything).map(encoded))
def test_any_bytes_give_fields_or_a_reason(frame, body):
    with suppress(Rejected):
        assert isinstance(decode_object(frame + body), dict)
    with suppress(Rejected):
        decode_key(frame + body)


def test_a_numeric_id_from_a_database_is_not_left_in_base64():
    numeric = {"field": "article_id", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
    message = connect({"article_id": "AYag"}, {"fields": [numeric]})  # 0x0186A0 is 100,000
    assert parser.article(None, encoded(message)) == Article("1000")


@pytest.mark.parametrize(
    "key",
    [b"7", FRAME + b'"7"', FRAME + b"7", encoded(connect(7, {"type": "int64"})), encoded(connect({"article_id": "7"}))],
)
@pytest.mark.parametrize(
    "value", [None, encoded(connect(None)), encoded(change(None, "d")), encoded({"article_id": 7, "__deleted": "true"})]
)
def test_a_tombstone_withdraws_the_article_in_its_key(key, value):
    assert parser.article(key, value) == Withdrawal("7")


def test_other_tombstones():
    assert parser.rule(FRAME + b'"pin-1"', encoded(connect(None))) == RuleRemoval("pin-1")
    assert parser.pageview(None, MS) is Skip.TOMBSTONE
    with pytest.raises(Rejected, match="key is binary"):
        parser.article(FRAME + b"\x027", None)


PROTOBUF = Field(name="r1", json_name="otters", number=7).SerializeToString()
AVRO = b"\x04r1\x0cotters\xc0\xdb\xc9\xb5\xc7\x63"  # two strings and a long


@pytest.mark.parametrize(
    ("raw", "reason"),
    [
        (FRAME + AVRO, "Avro in Schema Registry's frame"),
        (FRAME + b"\0" + AVRO, "Avro in Schema Registry's frame"),
        (FRAME + b"\0" + PROTOBUF, "Protobuf in Schema Registry's frame"),
        (FRAME + b"\2\2" + PROTOBUF, "Protobuf in Schema Registry's frame"),
        (AVRO, "looks like Avro:"),
        (PROTOBUF, "looks like Protobuf:"),
        (FRAME + b'{"user_id": ', "invalid JSON"),
        ('{"user_id": "r1"}'.encode("utf-16"), "invalid JSON or UTF-8"),
    ],
)
def test_a_binary_format_is_named(raw, reason):
    with pytest.raises(Rejected, match=reason):
        parser.pageview(raw, MS)


def test_a_keys_fields_are_not_reported_as_unused():
    own = Parser(InputSettings())
    assert own.article_id_in(encoded(connect({"id": 5}))) is None
    assert own.unused_fields() == {}
