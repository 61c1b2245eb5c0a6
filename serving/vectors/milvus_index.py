"""The vector index in Milvus: one collection for each model version."""

import logging
import os
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from serving.grpc_options import channel_options
from serving.vectors.index import ArticleVectors, IndexUnavailable, Keys

TOKEN_VARIABLE = "NEXTREAD_MILVUS_TOKEN"
_KEY_FIELDS = ("key", "text_key", "publisher", "portal")
_VECTOR_FIELDS = ("mars_history", "mars_candidate", "sequence")

# Milvus allows 16,384 queries, hits or results in a request, and 64 MB. These also keep each call well inside its time.
_MAX_HITS = 16_384
_ROWS_PER_CALL = 2048
# Zilliz Cloud may take no more than 10 queries. Lite has no limit, and small requests would cost it 2.5 times as much.
_QUERIES_PER_CALL, _QUERIES_PER_LITE_CALL = 10, 256
# A "Strong" read waits for a server's next time tick, 200 ms or more. This one may lack the last seconds' writes.
_CONSISTENCY = "Bounded"
# A server makes a new collection ready in several seconds.
_CREATE_TIMEOUT_S = 30.0


class MilvusIndex:
    """Connects at the first call."""

    def __init__(self, uri: str, prefix: str, timeout_s: float = 5.0) -> None:
        import_module("pymilvus")  # now: at the first call it would hold up the lists for a third of a second
        self._uri = uri
        self._prefix = re.sub(r"^(?=\d)|\W", "_", prefix, flags=re.ASCII) + "_v"  # what Milvus allows in a name
        self._timeout_s = timeout_s
        self._client: Any = None
        self._dimensions: dict[int, int] = {}

    def create(self, version: int, dimensions: int) -> None:
        from pymilvus import DataType, MilvusClient

        schema = MilvusClient.create_schema(auto_id=False)
        indexes = MilvusClient.prepare_index_params()
        for field in _KEY_FIELDS:
            schema.add_field(field, DataType.INT64, is_primary=field == "key")
        for field in _VECTOR_FIELDS:
            schema.add_field(field, DataType.FLOAT_VECTOR, dim=dimensions)
            # FLAT is exact. Approximate indexes miss most neighbours under a selective filter.
            indexes.add_index(field, index_type="FLAT", index_name=field, metric_type="IP")

        name = self._name(version)
        if version not in self.versions():
            self._call(
                lambda client: client.create_collection(
                    name, schema=schema, consistency_level=_CONSISTENCY, timeout=_CREATE_TIMEOUT_S
                )
            )
        # Step by step, so that a creation that was cut short is finished.
        indexed = self._call(lambda client: client.list_indexes(name, timeout=self._timeout_s))
        indexes[:] = [index for index in indexes if index.index_name not in indexed]
        if indexes:
            # Waiting costs half a second for each index, and loading waits for them anyway.
            self._call(lambda client: client.create_index(name, indexes, sync=False, timeout=_CREATE_TIMEOUT_S))
        self._call(lambda client: client.load_collection(name, timeout=_CREATE_TIMEOUT_S))

    def upsert(self, version: int, rows: ArticleVectors) -> None:
        rows = rows.without_repeats()  # the server refuses a key that comes twice in one request
        for part in _slices(len(rows.keys), _ROWS_PER_CALL):
            *keys, vectors = (column.tolist() for column in rows.take(part))
            records = [
                dict(zip(_KEY_FIELDS + _VECTOR_FIELDS, (*row_keys, *row_vectors), strict=True))
                for *row_keys, row_vectors in zip(*keys, vectors, strict=True)
            ]
            self._on_collection("upsert", version, data=records)

    def delete(self, version: int, keys: Keys) -> None:
        for condition in _key_conditions(keys):
            self._on_collection("delete", version, filter=condition)

    def wait_for_writes(self, version: int) -> None:
        self._on_collection("query", version, filter="key in [0]", output_fields=["key"], consistency_level="Strong")

    def fetch(self, version: int, keys: Keys) -> ArticleVectors:
        fields = [*_KEY_FIELDS, *_VECTOR_FIELDS]
        records = [
            record
            for condition in _key_conditions(keys)
            for record in self._on_collection(
                "query", version, filter=condition, output_fields=fields, consistency_level=_CONSISTENCY
            )
        ]
        if not records:
            return ArticleVectors.zeros(0, self._dimensions_of(version))
        columns = [np.array([record[field] for record in records], np.int64) for field in _KEY_FIELDS]
        vectors = np.array([[record[field] for field in _VECTOR_FIELDS] for record in records], np.float32)
        return ArticleVectors._make([*columns, vectors])

    def search(
        self, version: int, space: int, queries: NDArray[np.float32], publisher: int, portal: int, limit: int
    ) -> list[list[int]]:
        if limit == 0:
            return [[] for _ in queries]
        wanted = {"publisher": publisher, "portal": portal}
        condition = " and ".join(f"{field} in [0, {int(key)}]" for field, key in wanted.items() if key)
        return [
            list(hits.ids)
            for part in _slices(len(queries), self._queries_per_call)
            for hits in self._on_collection(
                "search",
                version,
                data=queries[part].tolist(),
                anns_field=_VECTOR_FIELDS[space],
                filter=condition,
                limit=min(limit, _MAX_HITS),
                output_fields=["key"],
                search_params={"metric_type": "IP"},
                consistency_level=_CONSISTENCY,
            )
        ]

    def versions(self) -> list[int]:
        names = self._call(lambda client: client.list_collections(timeout=self._timeout_s))
        return sorted(int(match[1]) for name in names if (match := re.fullmatch(rf"{self._prefix}(\d+)", name)))

    def drop(self, version: int) -> None:
        self._dimensions.pop(version, None)
        self._call(lambda client: client.drop_collection(self._name(version), timeout=self._timeout_s))

    @cached_property
    def _queries_per_call(self) -> int:
        server = self._call(lambda client: client.get_server_version(timeout=self._timeout_s))
        return _QUERIES_PER_LITE_CALL if server.startswith("milvus_lite") else _QUERIES_PER_CALL

    def _name(self, version: int) -> str:
        return f"{self._prefix}{version}"

    def _dimensions_of(self, version: int) -> int:
        if version not in self._dimensions:
            fields = self._on_collection("describe_collection", version)["fields"]
            self._dimensions[version] = int(fields[-1]["params"]["dim"])
        return self._dimensions[version]

    def _on_collection(self, method: str, version: int, **arguments: Any) -> Any:
        name = self._name(version)

        def attempt(client: Any) -> Any:
            from pymilvus import MilvusException

            try:
                return getattr(client, method)(name, timeout=self._timeout_s, **arguments)
            except MilvusException as error:
                if "load" not in error.message:
                    raise
            # Lite restarts with every collection released.
            client.load_collection(name, timeout=self._timeout_s)
            return getattr(client, method)(name, timeout=self._timeout_s, **arguments)

        return self._call(attempt)

    def _call[Result](self, request: Callable[[Any], Result]) -> Result:
        import grpc
        from pymilvus import MilvusClient, MilvusException

        token = os.environ.get(TOKEN_VARIABLE, "")
        try:
            if self._client is None:
                # pymilvus logs a traceback for every failure that it also raises.
                logging.getLogger("pymilvus").setLevel(logging.CRITICAL)
                options = channel_options(self._uri)
                self._client = MilvusClient(self._uri, token=token, timeout=self._timeout_s, grpc_options=options)
            return request(self._client)
        except (MilvusException, grpc.RpcError, grpc.FutureTimeoutError) as error:
            detail = error.details() if isinstance(error, grpc.Call) else getattr(error, "message", error)
            reason = " ".join(str(detail).split())
            reason = re.sub(r"//[^/\s]*@", "//", f"Milvus at {self._uri} failed: {reason}")
            raise IndexUnavailable((reason.replace(token, "***") if token else reason)[:300]) from None


def _slices(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))


def _key_conditions(keys: Keys) -> Iterator[str]:
    distinct = np.unique(np.asarray(keys, np.int64))
    return (f"key in {distinct[part].tolist()}" for part in _slices(len(distinct), _ROWS_PER_CALL))
