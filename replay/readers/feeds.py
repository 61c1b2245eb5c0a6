"""RSS, Atom and news sitemaps, as files of articles."""

import logging
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from messages.errors import UserError
from messages.parsing.columns import InputSettings
from messages.parsing.times import TimeReader
from replay.readers.batch import Batch, Wanted, printable

log = logging.getLogger(__name__)

FEED_SUFFIXES = (".xml", ".rss", ".atom", ".rdf")


def read_feed_file(path: Path, stream: pa.NativeFile, wanted: Wanted, settings: InputSettings) -> Iterator[Batch]:
    from streams.feeds.documents import MAX_FEED_BYTES, read_feed
    from streams.feeds.entries import BadFeed

    if wanted.kind != "article":
        raise UserError(f"{path} is XML, which can hold only articles")
    charset = None if settings.encoding == InputSettings().encoding else settings.encoding  # else as it declares
    try:
        entries, flaw = read_feed(stream.read(MAX_FEED_BYTES + 1), TimeReader(settings), charset=charset)
    except BadFeed as fault:
        raise UserError(f"{path} {printable(str(fault))}") from None
    if flaw:
        log.warning("%s %s. It is read as well as it can be.", path, flaw)
    if entries:
        names = wanted.match(path, list(entries[0]))
        yield Batch(path, len(entries), names, {field: [row[name] for row in entries] for field, name in names.items()})
    else:
        wanted.counts.empty_files.append(str(path))
