"""Loopback ports."""

import errno
import os
import socket

from messages.errors import UserError

LOOPBACK = "127.0.0.1"


def free_port(wanted: int | None = None, purpose: str = "a server", host: str = LOOPBACK) -> int:
    """`wanted` if it is free, or with None any free port."""
    if not 0 <= (wanted or 0) < 2**16:
        raise UserError(f"Cannot use port {wanted} for {purpose}: ports go from 1 to 65535")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.create_server((host, wanted or 0), family=family) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        if error.errno not in (errno.EADDRINUSE, errno.EACCES):
            raise UserError(f"Cannot listen on {host} for {purpose}: use an address of this machine") from error
        reason = os.strerror(error.errno or 0).lower()
        raise UserError(f"Cannot use port {wanted} for {purpose} ({reason}): choose another port") from error
