"""What tells one log from another, so that an interrupted command resumes only on its own."""

from collections.abc import Sequence
from typing import NamedTuple

import xxhash

from messages.parsing.columns import InputSettings
from replay.readers.files import find_files


class Fingerprint(NamedTuple):
    paths: list[str]
    contents: str  # changes when the events would


def fingerprint(pageviews: Sequence[str], articles: Sequence[str], settings: InputSettings) -> Fingerprint:
    files = find_files(pageviews)[0] + find_files(articles)[0]
    versions = [(file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return Fingerprint([str(file.resolve()) for file in files], digest(settings, versions))


def digest(*parts: object) -> str:
    return xxhash.xxh3_64_hexdigest(repr(parts).encode())
