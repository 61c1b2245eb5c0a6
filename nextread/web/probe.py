"""Asks a web role whether it is ready."""

from contextlib import closing
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit


def is_ready(url: str) -> bool:
    """Not through urllib, which would send a request for loopback to the proxy in the environment."""
    try:
        with closing(HTTPConnection(urlsplit(url).netloc, timeout=5)) as connection:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == 200
    except OSError, HTTPException:
        return False
