"""Who gets a mail, and what their earlier mails held. Both are on disk, so any number fits."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from messages.errors import UserError
from messages.events import stable_key
from messages.parsing.columns import PAGEVIEW_FIELDS, Columns, loose
from messages.parsing.settings import InputSettings
from messages.parsing.values import Rejected, to_id
from nextread.newsletter.files import as_written
from replay.counts import HARMLESS, TableCounts
from replay.readers.batch import python_values
from replay.readers.files import Part, find_files
from replay.readers.formats import read_files
from replay.readers.wanted import Wanted

_READER = {"user_id": PAGEVIEW_FIELDS["user_id"]}
_MAIL = _READER | {"article_id": ("article_id",), "items": ("items",)}
_MOST_LEFT_OUT = 1000  # articles, of one reader's last mails


class Recipients:
    def __init__(self) -> None:
        self._store = sqlite3.connect("")  # a temporary file without a name
        self._store.executescript("""
            CREATE TABLE readers (id TEXT PRIMARY KEY);
            CREATE TABLE sent (reader INTEGER, article INTEGER);
        """)

    def __len__(self) -> int:
        return int(self._store.execute("SELECT count(*) FROM readers").fetchone()[0])

    def add(self, user_ids: Iterable[str]) -> None:
        self._store.executemany("INSERT OR IGNORE INTO readers VALUES (?)", zip(user_ids))

    def add_files(self, patterns: Sequence[str], settings: InputSettings) -> None:
        column = settings.pageview_columns.get("user_id")
        for part in _files(patterns):
            if (path := part.path).suffix.lower() == ".txt":
                self.add(_ids_in_lines(path, settings.encoding, column or "user_id"))
            else:
                rows = _rows(part, Columns(_READER, {"user_id": column} if column else {}), settings)
                self.add(filter(None, (_id_in(path, row.get("user_id"), "user_id") for row in rows)))

        if patterns and not len(self):
            raise UserError(f"There is no reader's id in {', '.join(patterns)}")

    def add_earlier_mails(self, patterns: Sequence[str]) -> None:
        for part in _files(patterns):
            self._store.executemany("INSERT INTO sent VALUES (?, ?)", _sent_in(part))
        self._store.execute("CREATE INDEX by_reader ON sent (reader)")

    def each(self) -> Iterator[tuple[str, list[int]]]:
        """With the keys of the articles that they were sent."""
        sent = f"SELECT article FROM sent WHERE reader = ? ORDER BY rowid DESC LIMIT {_MOST_LEFT_OUT}"
        for (user_id,) in self._store.execute("SELECT id FROM readers ORDER BY rowid"):
            yield user_id, [key for (key,) in self._store.execute(sent, [stable_key(user_id)])]

    def close(self) -> None:
        self._store.close()


def _files(patterns: Sequence[str]) -> list[Part]:
    """In a folder, only those whose suffix says that they are tables."""
    return [part for part in find_files(patterns)[0] if not part.is_optional]


def _ids_in_lines(path: Path, encoding: str, header: str) -> Iterator[str]:
    try:
        with path.open(encoding=encoding) as lines:
            for line in filter(None, (line.removeprefix("\ufeff").strip() for line in lines)):
                if loose(line) != loose(header):
                    yield _id_in(path, line, "a line") or ""
    except UnicodeError:
        raise UserError(f"{path} is not {encoding} text: set --encoding") from None


def _rows(part: Part, columns: Columns, settings: InputSettings) -> Iterator[dict[str, Any]]:
    """None may be skipped, as someone would get no mail, or the same story again."""
    wanted = Wanted("pageview", columns, ("user_id",), TableCounts())
    for batch in read_files([part], wanted, settings, lambda: None):
        for cells in zip(*map(python_values, batch.columns.values()), strict=True):
            yield dict(zip(batch.columns, cells, strict=True))
    for reason, found in wanted.counts.skipped.items():
        if reason not in HARMLESS:
            raise UserError(f"Cannot read {part.path}: {reason}, as in {found.examples[0]}")


def _sent_in(part: Part) -> Iterator[tuple[int, int]]:
    path = part.path
    restored = as_written if ".csv" in path.name.lower() else str
    for row in _rows(part, Columns(_MAIL, {}), InputSettings()):
        if not row.keys() & {"items", "article_id"}:
            raise UserError(f"{path} is no newsletter: it has neither items nor article_id")
        if not (user_id := _id_in(path, row.get("user_id"), "user_id")):
            if any(row.values()):
                raise UserError(f"{path} has a mail without a user_id")
            continue
        reader = stable_key(restored(user_id))
        for item in row["items"] if isinstance(row.get("items"), list) else [row]:
            article_id = _id_in(path, item.get("article_id") if isinstance(item, dict) else item, "article_id")
            yield reader, stable_key(restored(article_id or ""))


def _id_in(path: Path, value: object, column: str) -> str | None:
    try:
        return to_id(value, column)
    except Rejected as reason:
        raise UserError(f"Cannot read {path}: {reason}") from None
