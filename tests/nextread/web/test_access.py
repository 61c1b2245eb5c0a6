"""The real application, with no worker behind it, on a loopback port of its own."""

import asyncio
import base64
import json
import logging
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection, HTTPResponse

import pytest

from messages.errors import UserError
from nextread.local.ports import LOOPBACK, free_port
from nextread.plan import Plan
from nextread.settings import Settings
from nextread.web.keys import Keys
from nextread.web.server import serve
from nextread.web.settings import HttpSettings
from streams.kafka.clients import KafkaSettings
from tests.running import eventually

KEYS = {level: f"{level}-key-for-this-test" for level in ("read", "write", "editor", "admin")}
SITE, STRANGER = "https://news.example", "https://stranger.example"
# Each is refused for its input, with 400, once access has been granted.
CALLS = {
    "read": ("GET", "/v1/users/r/recommendations?limit=0"),
    "write": ("POST", "/v1/pageviews"),
    "editor": ("PUT", "/v1/rules/r"),
}


@contextmanager
def server(kafka: KafkaSettings, allowed_origins: tuple[str, ...] = ()) -> Iterator[int]:
    port, stop = free_port(), threading.Event()
    settings = Settings(kafka=kafka, http=HttpSettings(port=port, allowed_origins=allowed_origins))
    thread = threading.Thread(
        target=lambda: asyncio.run(serve(Plan(settings, "", 0, False, False, "secret"), "web", stop))
    )
    thread.start()
    try:
        while thread.is_alive():
            with socket.socket() as probe:
                if probe.connect_ex((LOOPBACK, port)) == 0:
                    break
            time.sleep(0.02)
        yield port
    finally:
        stop.set()
        thread.join()


def call(port: int, method: str, path: str, **headers: str) -> HTTPResponse:
    connection = HTTPConnection(LOOPBACK, port, timeout=30)
    connection.request(method, path, headers={name.replace("_", "-"): value for name, value in headers.items()})
    return connection.getresponse()


@pytest.fixture
def keys(monkeypatch: pytest.MonkeyPatch) -> None:
    for level, key in KEYS.items():
        monkeypatch.setenv(f"NEXTREAD_{level.upper()}_KEY", f"an-older-{level}-key-still-valid, {key}")


def test_by_default_other_origins_can_neither_read_nor_change(kafka: KafkaSettings) -> None:
    with server(kafka) as port:
        for request in CALLS.values():
            assert call(port, *request).status == 400
            assert call(port, *request, Origin=f"http://{LOOPBACK}:{port}").status == 400
            for headers in (
                {"Origin": STRANGER},
                {"Origin": "null"},
                {"Origin": f"http://{LOOPBACK}:1"},
                {"Sec_Fetch_Site": "cross-site"},
                {"Host": "stranger.example", "Origin": "http://stranger.example"},
                {"Host": "localhost.stranger.example"},
            ):
                refused = call(port, *request, **headers)
                assert (refused.status, refused.getheader("Access-Control-Allow-Origin")) == (403, None)
        assert call(port, "GET", "/", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document").status == 200
        assert call(port, "GET", "/", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="iframe").status == 403


def test_an_allowed_origin_may_read_and_write_but_not_administer(kafka: KafkaSettings) -> None:
    with server(kafka, (SITE,)) as port:
        assert call(port, "OPTIONS", "/v1/pageviews", Origin=SITE).status == 204
        assert call(port, "OPTIONS", "/v1/pageviews", Origin=STRANGER).status == 403
        replies = [call(port, *request, Origin=SITE) for request in CALLS.values()]
        assert [reply.status for reply in replies] == [400, 400, 403]
        assert replies[0].getheader("Access-Control-Allow-Origin") == SITE


@pytest.mark.usefixtures("keys")
def test_each_key_opens_its_own_level_and_those_below(kafka: KafkaSettings) -> None:
    with server(kafka) as port:

        def statuses(**headers: str) -> list[int]:
            return [call(port, *request, **headers).status for request in CALLS.values()]

        assert (
            statuses() == statuses(Authorization="Bearer wr\xf6ng") == statuses(Authorization="Basic \xf6") == [401] * 3
        )
        assert statuses(Authorization=f"Bearer {KEYS['read']}") == [400, 403, 403]
        assert statuses(X_API_Key=KEYS["write"], Host="api.news.example") == [400, 400, 403]
        assert statuses(Authorization=f"Basic {base64.b64encode(b':' + KEYS['admin'].encode()).decode()}") == [400] * 3
        assert statuses(X_API_Key=KEYS["admin"], Origin=STRANGER) == [403] * 3
        for request in (
            ("GET", "/v1/users"),
            ("GET", "/v1/stats"),
            ("GET", "/v1/users/r/history"),
            ("DELETE", "/v1/users/r"),
        ):
            assert call(port, *request, X_API_Key=KEYS["write"]).status == 403
        opened = ("/healthz", "/docs", "/docs/swagger-ui-bundle.js", "/readyz")
        assert [call(port, "GET", path).status for path in opened] == [200, 200, 200, 503]
        assert call(port, "DELETE", "/v1/users/r", X_API_Key=KEYS["admin"]).status == 202


@pytest.mark.usefixtures("keys")
def test_a_session_has_its_keys_rights_and_ends_on_every_node(kafka: KafkaSettings) -> None:
    with server(kafka) as port, server(kafka) as other:
        assert call(port, "POST", "/v1/session", X_API_Key=KEYS["write"]).status == 403
        session = json.load(call(port, "POST", "/v1/session", X_API_Key=KEYS["editor"]))["session"]
        requests = CALLS["editor"], ("DELETE", "/v1/users/r"), ("POST", "/v1/session")
        assert [call(other, *request, X_API_Key=session).status for request in requests] == [400, 403, 403]
        assert call(port, *CALLS["editor"], X_API_Key=session.replace("session-", "session-0")).status == 401
        assert call(port, "DELETE", "/v1/session", X_API_Key=session).status == 200
        assert call(port, *CALLS["editor"], X_API_Key=session).status == 401
        eventually(lambda: call(other, *CALLS["editor"], X_API_Key=session).status == 401, "the other node", 20)


def test_the_widget_is_off_until_the_site_is_named(kafka: KafkaSettings) -> None:
    with server(kafka, (SITE,)) as port:
        assert call(port, "POST", "/public/readers", Origin=SITE).status == 403
        assert call(port, "GET", "/public/widget.js").status == 403


@pytest.mark.usefixtures("keys")
def test_a_malformed_request_puts_no_key_in_the_log(kafka: KafkaSettings, caplog: pytest.LogCaptureFixture) -> None:
    with caplog.at_level(logging.DEBUG), server(kafka) as port, socket.create_connection((LOOPBACK, port)) as line:
        line.sendall(f"GET / HTTP/1.1\r\nHost: localhost\r\nX-API-Key {KEYS['admin']}\r\n\r\n".encode())
        assert b" 400 " in line.recv(100)
    assert KEYS["admin"] not in caplog.text


def test_listening_beyond_loopback_needs_a_sound_key(monkeypatch: pytest.MonkeyPatch) -> None:
    with pytest.raises(UserError, match="needs an API key"):
        Keys("0.0.0.0")
    with pytest.raises(UserError, match="makes this service public"):
        Keys("127.0.0.1", ["http://localhost:8000", SITE])
    monkeypatch.setenv("NEXTREAD_READ_KEY", "short")
    with pytest.raises(UserError, match="16 ASCII characters"):
        Keys("0.0.0.0")
    monkeypatch.setenv("NEXTREAD_READ_KEY", KEYS["read"])
    assert Keys("0.0.0.0")
    monkeypatch.setenv("NEXTREAD_ADMIN_KEY", KEYS["read"])
    with pytest.raises(UserError, match="its own"):
        Keys("0.0.0.0")
