"""What is kept of a reader, as the HTTP API gives it out."""

from itertools import groupby

import numpy as np
from msgspec.structs import astuple

from messages.replies import Converted, History, Read, ReaderExport, Showing
from ranking.engine import Engine
from ranking.state.catalogue import Catalogue
from ranking.state.histories import READ, SHOWN, Reader
from ranking.state.traits import TRAITS


def history_of(user_id: str, reader: Reader, catalogue: Catalogue, limit: int | None = None) -> History:
    reads, ids = np.frombuffer(reader.reads, READ), catalogue.ids
    items = [
        Read(ids[row] or None, ms, None if depth < 0 else round(depth, 3), *catalogue.labels.get(ids[row], ()))
        for ms, row, depth in reads[::-1][:limit].tolist()
    ]
    return History(user_id, reader.portal_id, len(reads), items)


def export_of(user_id: str, reader: Reader, engine: Engine, group: str | None) -> ReaderExport:
    shown, ids = np.frombuffer(reader.shown, SHOWN).tolist(), engine.catalogue.ids
    impressions = [
        Showing(ms, [ids[row] or None for _, row, _ in records])
        for (ms, _), records in groupby(shown, lambda record: (record[0], record[2]))
    ]
    [traits] = engine.trails.traits_of([user_id], ()).tolist()
    return ReaderExport(
        user_id,
        reader.other_ids,
        reader.publisher_id,
        reader.portal_id,
        reader.is_subscriber,
        group,
        {name: code for name, code in zip(TRAITS, traits, strict=True) if code},
        history_of(user_id, reader, engine.catalogue).items,
        impressions[::-1],
        [Converted(*astuple(conversion)[1:]) for conversion in reversed(reader.conversions)],
    )
