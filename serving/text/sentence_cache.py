"""Sentence vectors on disk, shared by every process of a user."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray

from messages.errors import UserError


class SentenceCache:
    """Keeps the `capacity` vectors that were stored last, of all encoders together."""

    def __init__(self, path: Path, encoder: str, capacity: int = 2_000_000) -> None:
        self._path = path
        self._encoder = encoder
        self._capacity = capacity

    def find(self, texts: Iterable[str]) -> dict[str, NDArray[np.float32]]:
        found = {}
        with self._transaction() as database:
            for text in texts:
                for (vector,) in database.execute("SELECT vector FROM vectors WHERE key = ?", [self._key(text)]):
                    found[text] = np.frombuffer(vector, np.float32)
        return found

    def store(self, vectors: Mapping[str, NDArray[np.float32]]) -> None:
        rows = [(self._key(text), vector.tobytes()) for text, vector in vectors.items()]
        with self._transaction() as database:
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
            database.execute(
                "DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", [self._capacity]
            )

    def _key(self, text: str) -> bytes:
        return xxhash.xxh3_128_digest(f"{self._encoder}\n{text}".encode())

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """A connection for each use, so that any thread may call."""
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._path, timeout=60)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")
                yield database
        except (OSError, sqlite3.Error) as error:
            raise UserError(f"Cannot use the cache {self._path} ({error}); it is safe to delete") from error
