"""Milvus Lite with a quicker exact search: `python -m nextread.local.milvus_server`, with Lite's own arguments.

For each search, Lite checks in Python that every stored row is still current, which takes half a second for 800,000.
Here only the rows that score well are checked. This reaches into the version that pyproject.toml pins.
"""

import heapq
from collections.abc import Iterator
from typing import Any

import numpy as np
from milvus_lite import cmdline
from milvus_lite.engine import collection
from milvus_lite.search.executor_indexed import execute_search_with_index as search_every_row
from milvus_lite.search.indexed_filter import evaluate_segment_filter
from numpy.typing import NDArray

type _Best = list[tuple[float, int]]  # a heap of scores and keys


def search(**asked: Any) -> Any:
    """Lite's own search still takes the rows that are not flushed yet, and every other kind of request."""
    key_field, most, queries = asked["pk_field"], asked["top_k"], asked["query_vectors"]
    if (asked["metric_type"], asked["output_fields"]) != ("IP", [key_field]) or asked["partition_names"] or most < 1:
        return search_every_row(**asked)
    unflushed = search_every_row(**asked | {"segments": ()})
    heaps = [sorted((-hit["distance"], hit["id"]) for hit in hits) for hits in unflushed]
    for segment in asked["segments"]:
        scores = queries @ segment.vector_data(asked["vector_field"])[0].T
        if asked["compiled_filter"] is not None:
            passes = evaluate_segment_filter(segment, asked["compiled_filter"], asked["indexed_filter_plan"])
            np.copyto(scores, -np.inf, where=~passes)
        for best, own_scores in zip(heaps, scores, strict=True):
            for row in _contenders(own_scores, best, most):
                if _is_current(segment.pks[row], int(segment.seqs[row]), asked):
                    keep = heapq.heappush if len(best) < most else heapq.heapreplace
                    keep(best, (float(own_scores[row]), segment.pks[row]))
    return [
        [{"id": key, "distance": -score, "entity": {key_field: key}} for score, key in sorted(best, reverse=True)]
        for best in heaps
    ]


def _contenders(scores: NDArray[np.float32], best: _Best, most: int) -> Iterator[int]:
    """Best first, for as long as they beat the worst of `best`, which the caller fills meanwhile."""

    def bar() -> float:
        return best[0][0] if len(best) == most else -np.inf

    rows = np.flatnonzero(scores > bar())
    while len(rows):
        leading, rows = np.split(rows[np.argpartition(-scores[rows], min(most, len(rows)) - 1)], [most])
        for row in leading[np.argsort(-scores[leading])].tolist():
            if scores[row] <= bar():
                return
            yield row
        rows = rows[scores[rows] > bar()]


def _is_current(key: int, sequence: int, asked: dict[str, Any]) -> bool:
    memtable = asked["memtable"]
    if memtable.get(key) or memtable.is_locally_deleted(key) or asked["delta_index"].is_deleted(key, sequence):
        return False
    for segment in asked["segments"]:
        if (row := segment.pk_to_row.get(key)) is not None and segment.seqs[row] > sequence:
            return False
    return True


if __name__ == "__main__":
    collection.execute_search_with_index = search
    raise SystemExit(cmdline.main())
