"""A workbook on standard input, to its sheets as CSV on standard output.

It is a process of its own for the cap on its memory: two cells far apart make Calamine ask for all between them.
"""

import csv
import io
import resource
import sys
from contextlib import suppress

import msgspec

MAX_MEMORY_BYTES = 1 << 30
UNREADABLE = 3
_EXACT_IN_A_FLOAT = 2**53


def main() -> None:
    from python_calamine import CalamineWorkbook

    with suppress(ValueError):  # the cap is lower already, or the system has none
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would put an encrypted workbook on disk
    sheets: dict[str, io.BytesIO] = {}
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
        for name in book.sheet_names:
            if (sheet := book.get_sheet_by_name(name, load_merged_cells=False)).height:
                text = io.TextIOWrapper(sheets.setdefault(name, io.BytesIO()), "utf-8", newline="")
                csv.writer(text).writerows(map(_cell, row) for row in sheet.iter_rows())
                text.detach()
    except MemoryError:
        raise
    except BaseException as error:  # a panic in Rust is no `Exception`
        print(error, file=sys.stderr)
        sys.exit(UNREADABLE)
    sys.stdout.buffer.write(msgspec.msgpack.encode({name: sheet.getbuffer() for name, sheet in sheets.items()}))


def _cell(value: object) -> object:
    """A workbook has no integers."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < _EXACT_IN_A_FLOAT else value


if __name__ == "__main__":
    main()
