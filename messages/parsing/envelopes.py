"""A message's own fields, out of what Schema Registry, Kafka Connect and Debezium put around them."""

import base64
import codecs
import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

import orjson

from messages.parsing.values import Rejected

MAX_MESSAGE_BYTES = 4 * 1024 * 1024
# Confluent's, with a schema's id or its GUID; and that of AWS Glue, uncompressed.
_FRAME = re.compile(rb"\x00.{4}|\x01.{16}|\x03\x00.{16}", re.DOTALL)
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_TEXT_STARTS = b"{", codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
_PROTOBUF_INDEX = re.compile(rb"\x00|\x02.", re.DOTALL)  # which of its schema's messages a framed one is
_CONNECT_DECIMAL = "org.apache.kafka.connect.data.Decimal"


class Tombstone(Rejected):
    """What was sent under the message's key has been deleted."""

    def __init__(self) -> None:
        super().__init__("the message has no value")


def decode_object(raw: bytes | None) -> dict[str, Any]:
    if raw is None:
        raise Tombstone
    if not raw:
        raise Rejected("the message has no value")
    if len(raw) > MAX_MESSAGE_BYTES:
        raise Rejected(f"the message is larger than {MAX_MESSAGE_BYTES} bytes")
    frame = _FRAME.match(raw)
    body = raw[frame.end() :] if frame else raw
    try:
        return fields_in(orjson.loads(body))
    except orjson.JSONDecodeError as error:
        if frame or (_BINARY.search(raw) and not raw.startswith(_TEXT_STARTS)):
            raise _naming_the_format(body, is_framed=bool(frame)) from None
        raise Rejected("invalid JSON or UTF-8", error.msg) from None


def fields_in(value: Any) -> dict[str, Any]:
    if _is_connect_envelope(value):
        if (value := _payload_of(value)) is None:
            raise Tombstone
        if isinstance(value, str):  # from a connector that passes lines on as they are
            with suppress(orjson.JSONDecodeError):
                value = orjson.loads(value)
    if isinstance(value, dict) and "op" in value and value.keys() & {"before", "after"}:
        if value["op"] == "d":
            raise Tombstone
        value = value.get("after")
    if not isinstance(value, dict):
        raise Rejected("the message is not a JSON object")
    if value.get("__deleted") in (True, "true"):
        raise Tombstone
    return value


def decode_key(key: bytes) -> Any:
    """A key is the id itself, or JSON: a string, an object, or either of them or a number in a frame or an envelope."""
    frame = _FRAME.match(key)
    if not frame and not key.startswith((b'"', b"{")):
        return key
    try:
        value = orjson.loads(key[frame.end() :] if frame else key)
    except orjson.JSONDecodeError:
        if frame:
            raise Rejected("the key is binary, such as Avro or Protobuf: send it as text or JSON") from None
        return key
    return _payload_of(value) if _is_connect_envelope(value) else value


def _is_connect_envelope(value: Any) -> bool:
    return isinstance(value, dict) and len(value) == 2 and "schema" in value and "payload" in value


def _payload_of(envelope: dict[str, Any]) -> Any:
    try:
        return _with_numbers(envelope["payload"], envelope["schema"] or {})
    except AttributeError, LookupError, TypeError, ValueError, ArithmeticError, RecursionError:
        raise Rejected("the payload does not fit the schema of its Kafka Connect envelope") from None


def _with_numbers(value: Any, schema: dict[str, Any]) -> Any:
    """Connect writes a database's NUMERIC in Base64, which would pass for an id."""
    if isinstance(value, str) and schema.get("name") == _CONNECT_DECIMAL:
        unscaled = int.from_bytes(base64.b64decode(value[:64]), signed=True)
        return Decimal(f"{unscaled}e{-int(schema['parameters']['scale'])}")
    if isinstance(value, dict):
        schemas = {field["field"]: field for field in schema.get("fields", ())}
        return value | {name: _with_numbers(value[name], schemas[name]) for name in schemas.keys() & value.keys()}
    return value


def _naming_the_format(body: bytes, is_framed: bool) -> Rejected:
    """Neither format says what it is, but Avro seldom parses as Protobuf."""
    from google.protobuf.empty_pb2 import Empty
    from google.protobuf.message import DecodeError

    if is_framed and body.startswith(b'{"'):
        return Rejected("invalid JSON or UTF-8 in Schema Registry's frame")
    index, name = _PROTOBUF_INDEX.match(body), "Avro"
    with suppress(DecodeError):
        if (index or not is_framed) and Empty.FromString(body[index.end() if index and is_framed else 0 :]).ByteSize():
            name = "Protobuf"
    frame = " in Schema Registry's frame" if is_framed else ""
    return Rejected(f"the message is not JSON, and looks like {name}{frame}: send it as JSON")
