"""Milvus Lite as a server on loopback, so that one process alone writes its files."""

import socket
from pathlib import Path
from urllib.parse import urlsplit

from nextread.local.children import Supervisor, python_argv
from nextread.local.ports import LOOPBACK, free_port

NAME = "milvus"

_ENVIRONMENT = {
    # Unflushed rows are several times slower to search, so Lite flushes about every 150 articles.
    "MILVUS_LITE_MEMTABLE_MEMORY_LIMIT_BYTES": str(2**16),
    # Spinning threads would slow the workers.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


def start_milvus(supervisor: Supervisor, folder: Path, port: int | None = None) -> str:
    """Returns the URI without waiting for the server."""
    port = free_port(port, "Milvus")
    # One request at a time: Lite's collections expect a single writer.
    options = ["--data-dir", folder, "--host", LOOPBACK, "--port", port, "--max-workers", 1]
    supervisor.start(
        NAME, python_argv("nextread.local.milvus_server", "server", *options), _ENVIRONMENT, is_essential=False
    )
    return f"http://{LOOPBACK}:{port}"


def wait_for_milvus(supervisor: Supervisor, uri: str) -> None:
    """Or until it has failed, since lists can go out without it."""

    def is_listening() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, urlsplit(uri).port)) == 0

    supervisor.wait_until(lambda: is_listening() or supervisor.is_failing(NAME), NAME)
