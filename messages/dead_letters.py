"""What goes to the dead-letters topic."""

import base64

import orjson

KEPT_BYTES = 64 * 1024
KEPT_DAYS = 14
_EXCERPT_BYTES = 400


def dead_letter(raw: bytes | None, topic: str, partition: int, offset: int, reason: str) -> bytes:
    """`value` is for reading. Where it cannot hold the exact bytes, `value_base64` does."""
    kept = (raw or b"")[:KEPT_BYTES]
    text = kept.decode(errors="replace")
    letter = {
        "reason": reason,
        "topic": topic,
        "partition": partition,
        "offset": offset,
        "size_bytes": len(raw or b""),
        "value": None if raw is None else text,
    }
    if text.encode() != kept:
        letter["value_base64"] = base64.b64encode(kept).decode()
    return orjson.dumps(letter)


def excerpt(raw: bytes | None) -> str | None:
    """The beginning of a refused message, to show beside the reason."""
    if raw is None:
        return None
    return raw[:_EXCERPT_BYTES].decode(errors="replace") + "…" * (len(raw) > _EXCERPT_BYTES)
