"""TLS 1.3 with a worker's token as the pre-shared key. Both sides must have it, and neither needs a certificate."""

import ssl

_IDENTITY = "nextread"


def worker_context(token: str) -> ssl.SSLContext:
    context = _context(ssl.PROTOCOL_TLS_SERVER)
    context.num_tickets = 0
    context.set_psk_server_callback(lambda _: token.encode())
    return context


def caller_context(token: str) -> ssl.SSLContext:
    """It trusts no authority, so a server that shows a certificate in place of the key is refused."""
    context = _context(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.set_psk_client_callback(lambda _: (_IDENTITY, token.encode()))
    return context


def _context(side: int) -> ssl.SSLContext:
    context = ssl.SSLContext(side)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    return context
