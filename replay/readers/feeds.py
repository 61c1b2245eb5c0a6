"""RSS, Atom and news sitemaps, as files of articles."""

import logging
from collections.abc import Iterator

from messages.parsing.settings import InputSettings
from messages.parsing.times import TimeReader
from replay.counts import printable
from replay.readers.batch import Batch
from replay.readers.files import Part
from replay.readers.wanted import Misfit, Wanted

log = logging.getLogger(__name__)

FEED_SUFFIXES = (".xml", ".rss", ".atom", ".rdf")


def read_feed_file(part: Part, wanted: Wanted, settings: InputSettings) -> Iterator[Batch]:
    from streams.feeds.documents import MAX_FEED_BYTES, read_feed
    from streams.feeds.entries import BadFeed

    if wanted.kind != "article":
        raise Misfit(f"{part.path} is XML or HTML, not a table: save it as Parquet, CSV, TSV or JSON")
    charset = None if settings.encoding == InputSettings().encoding else settings.encoding  # else as it declares
    try:
        with part.open() as stream:
            entries, flaw = read_feed(stream.read(MAX_FEED_BYTES + 1), TimeReader(settings), charset=charset)
    except BadFeed as fault:
        raise Misfit(f"{part.path} {printable(str(fault))}") from None
    if flaw:
        log.warning("%s %s. It is read as well as it can be.", part.path, flaw)
    if entries:
        yield wanted.select(part, list(entries[0])).batch(len(entries), lambda name: [row[name] for row in entries])
    else:
        wanted.counts.empty_files.append(str(part.path))
