"""The options of every gRPC channel."""

import re
from urllib.parse import urlsplit

from messages.urls import is_loopback


def channel_options(address: str) -> dict[str, int]:
    """`address` is host:port or a URI."""
    return {
        # By default the wait between attempts to reconnect grows to two minutes.
        "grpc.initial_reconnect_backoff_ms": 100,
        "grpc.max_reconnect_backoff_ms": 1000,
        # pymilvus would ping an idle server so often that it hangs up.
        "grpc.keepalive_permit_without_calls": 0,
        # gRPC would send even these calls to the environment's proxy, whose loopback is another machine's.
        "grpc.enable_http_proxy": int(not _is_loopback(address)),
    }


def _is_loopback(address: str) -> bool:
    try:
        return is_loopback(urlsplit("//" + re.sub(r"^\w+:/+", "", address)).hostname or "")
    except ValueError:
        return False
