"""Milvus Lite as a server on loopback, so that one process alone writes its files."""

import socket
from pathlib import Path
from urllib.parse import urlsplit

from nextread.local.children import Supervisor, python_argv
from nextread.local.ports import LOOPBACK, free_port

NAME = "milvus"


def start_milvus(supervisor: Supervisor, folder: Path, port: int | None = None) -> str:
    """Returns the URI without waiting for the server."""
    port = free_port(port, "Milvus")
    # One request at a time: Lite's collections expect a single writer.
    options = ["--data-dir", folder, "--host", LOOPBACK, "--port", port, "--max-workers", 1]
    threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # spinning threads would slow the workers
    supervisor.start(NAME, python_argv("milvus_lite", "server", *options), threads)
    return f"http://{LOOPBACK}:{port}"


def wait_for_milvus(supervisor: Supervisor, uri: str) -> None:
    def is_listening() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, urlsplit(uri).port)) == 0

    supervisor.wait_until(is_listening, NAME)
