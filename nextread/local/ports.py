"""Loopback ports."""

import os
import socket

from messages.errors import UserError

LOOPBACK = "127.0.0.1"


def free_port(wanted: int | None = None, purpose: str = "a server") -> int:
    """`wanted` if it is free, or with None any free port."""
    if not 0 <= (wanted or 0) < 2**16:
        raise UserError(f"Cannot use port {wanted} for {purpose}: ports go from 1 to 65535")
    try:
        with socket.create_server((LOOPBACK, wanted or 0)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        reason = os.strerror(error.errno or 0).lower()
        raise UserError(f"Cannot use port {wanted} for {purpose} ({reason}): choose another port") from error
