"""What tells one log from another, so that an interrupted command resumes only on its own."""

from collections.abc import Sequence
from typing import NamedTuple

import xxhash

from messages.parsing.settings import InputSettings
from replay.readers.files import find_files


class Fingerprint(NamedTuple):
    paths: list[str]
    contents: str  # changes when the events would


def fingerprint(pageviews: Sequence[str], articles: Sequence[str], settings: InputSettings) -> Fingerprint:
    files = [part.path for patterns in (pageviews, articles) for part in find_files(patterns)[0]]
    versions = [(file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return Fingerprint([str(file.resolve()) for file in files], digest(settings, versions))


def digest(*parts: object) -> str:
    return xxhash.xxh3_64_hexdigest(repr(parts).encode())
