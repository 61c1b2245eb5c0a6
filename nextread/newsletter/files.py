"""A newsletter's file: Parquet or JSON Lines with a row for each mail, or CSV with one for each item."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from messages.errors import UserError
from messages.recommendations import Item, Recommendation, encode_lines

Write = Callable[[Sequence[Recommendation]], object]

_ITEM = pa.struct([(name, pa.float64() if name == "score" else pa.string()) for name in Item.__struct_fields__])
_MAILS = pa.schema(
    {
        "recommendation_id": pa.string(),
        "user_id": pa.string(),
        "timestamp_ms": pa.int64(),
        "placement": pa.string(),
        "items": pa.list_(_ITEM),
    }
)
_MAILS_A_GROUP = 2000
_CSV_HEADER = "recommendation_id", "user_id", "position", "article_id", "title", "url", "image_url", "reason"
# A spreadsheet runs what begins so. Apostrophes before it count too, so that one can be taken off again.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")


def as_text(cell: str | None) -> str | None:
    return f"'{cell}" if cell and _FORMULA.match(cell) else cell


def as_written(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


@contextmanager
def _csv(file: BinaryIO) -> Iterator[Write]:
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")  # without the mark, Excel takes another encoding
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)  # or one that splits at semicolons would find new cells
    writer.writerow(_CSV_HEADER)
    yield lambda mails: writer.writerows(
        (
            mail.recommendation_id,
            as_text(mail.user_id),
            position,
            *map(as_text, (item.article_id, item.title, item.url, item.image_url, item.reason)),
        )
        for mail in mails
        for position, item in enumerate(mail.items, 1)
    )
    text.detach()


@contextmanager
def _json_lines(file: BinaryIO) -> Iterator[Write]:
    yield lambda mails: file.write(encode_lines(mails))


@contextmanager
def _parquet(file: BinaryIO) -> Iterator[Write]:
    held: list[Recommendation] = []

    def write(mails: Sequence[Recommendation], at_least: int = _MAILS_A_GROUP) -> None:
        held.extend(mails)
        if len(held) >= at_least:
            writer.write_batch(pa.RecordBatch.from_pylist(msgspec.to_builtins(held), _MAILS))
            held.clear()

    with pq.ParquetWriter(file, _MAILS) as writer:
        yield write
        write((), at_least=1)


_FORMATS = {".csv": _csv, ".jsonl": _json_lines, ".ndjson": _json_lines, ".parquet": _parquet}


def format_of(path: Path) -> Callable[[BinaryIO], AbstractContextManager[Write]]:
    if (suffix := path.suffix.lower()) not in _FORMATS:
        raise UserError(f"The name of {path} must end in .parquet, .csv or .jsonl")
    return _FORMATS[suffix]
