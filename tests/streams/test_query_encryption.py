import asyncio
import shutil
import ssl
import subprocess
from contextlib import closing

import pytest
import uvloop
from msgspec.structs import replace

from messages.queries import Answer, Endpoint, HistoryQuery
from streams.worker import queries
from streams.worker.queries import WorkerLine, serve_queries

READER = "a reader whom nobody on the way may learn of"


async def echo(asked):
    return [Answer(query.user_id.encode()) for query in asked]


async def ask(endpoint):
    with closing(WorkerLine(endpoint, 1)) as line:
        return await asyncio.wait_for(line.ask(HistoryQuery(user_id=READER)), 20)


@pytest.fixture
def as_if_on_a_network(monkeypatch):
    monkeypatch.setattr(queries, "is_loopback", lambda _: False)


async def overheard(change=lambda endpoint: endpoint):
    """The answer, the worker's token, and all that passed a relay between the two sides."""
    server, endpoint = await serve_queries("127.0.0.1", echo)
    heard = bytearray()

    async def pass_on(source, target):
        while data := await source.read(65_536):
            heard.extend(data)
            target.write(data)
        target.close()

    async def relay(reader, writer):
        answers, worker = await asyncio.open_connection(endpoint.host, endpoint.port)
        await asyncio.gather(pass_on(reader, worker), pass_on(answers, writer), return_exceptions=True)

    with closing(server), closing(await asyncio.start_server(relay, "127.0.0.1", 0)) as between:
        answer = await ask(change(replace(endpoint, port=between.sockets[0].getsockname()[1])))
    return answer, endpoint.token.encode(), bytes(heard)


def test_on_loopback_nothing_is_spent_on_encryption():
    answer, token, heard = uvloop.run(overheard())
    assert answer.body == READER.encode()
    assert token in heard and heard.count(READER.encode()) == 2


@pytest.mark.parametrize("run", [uvloop.run, asyncio.run])
def test_on_a_network_neither_the_token_nor_a_reader_can_be_read(as_if_on_a_network, run):
    answer, token, heard = run(overheard())
    assert answer.body == READER.encode()
    assert heard and token not in heard and READER.encode() not in heard


@pytest.mark.parametrize("changes", [{"token": "0" * 32}, {"is_encrypted": False}], ids=["wrong key", "plain"])
def test_a_caller_without_the_key_gets_nothing(as_if_on_a_network, changes):
    assert uvloop.run(overheard(lambda endpoint: replace(endpoint, **changes)))[0] is None


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_a_server_with_a_certificate_in_place_of_the_key_is_told_nothing(tmp_path):
    pem, told = tmp_path / "own.pem", []
    options = "req -x509 -newkey ed25519 -nodes -subj /CN=127.0.0.1"
    subprocess.run(["openssl", *options.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)

    async def listen(reader, writer):
        told.append(await reader.read(100))
        writer.close()

    async def ask_it():
        with closing(await asyncio.start_server(listen, "127.0.0.1", 0, ssl=context)) as server:
            return await ask(Endpoint("127.0.0.1", server.sockets[0].getsockname()[1], "0" * 32, is_encrypted=True))

    assert uvloop.run(ask_it()) is None
    assert not told
