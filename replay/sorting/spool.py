"""Rows set aside on disk."""

import os
import tempfile
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.parquet.encryption import create_decryption_properties, create_encryption_properties

from messages.errors import UserError

GROUP_BYTES = 1 << 20


class Spool:
    """A nameless temporary Parquet file, encrypted with a key that exists only in this process.

    So a log that came encrypted never reaches the disk in the clear, and even a kill leaves no file behind.
    """

    def __init__(self, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
        self._key = os.urandom(32)
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - it lives until `close`
        try:
            self._write(schema, tables)
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                raise UserError(
                    f"cannot sort the log in {tempfile.gettempdir()}: {error}. Set TMPDIR to a folder with more room"
                ) from None
            raise

    def _write(self, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
        with pq.ParquetWriter(
            self._file,
            schema,
            compression="lz4",
            use_dictionary=False,
            write_statistics=False,
            encryption_properties=create_encryption_properties(self._key),
        ) as writer:
            for table in tables:
                if table.num_rows:
                    writer.write_table(table, row_group_size=table.num_rows * GROUP_BYTES // table.nbytes + 1)

    def tables(self) -> Iterator[pa.Table]:
        """The rows in the order they were written, about a megabyte at a time."""
        keys = create_decryption_properties(self._key)
        parquet = pq.ParquetFile(self._file, decryption_properties=keys, pre_buffer=False)
        for group in range(parquet.num_row_groups):
            yield parquet.read_row_group(group, use_threads=False)

    def close(self) -> None:
        self._file.close()
