"""A model call over gRPC, against the same call in process."""

import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.bench import Bench
from benchmarks.report import Row
from benchmarks.timing import calls_a_second
from benchmarks.worker_parts import go_live, recommender_for
from benchmarks.workload import pageviews_in
from nextread.local.children import Supervisor
from nextread.local.ports import LOOPBACK, free_port
from nextread.runtime import import_tensorflow
from ranking.state.histories import RecentReaders
from serving.models.grpc_scorer import GrpcScorer
from serving.models.local_scorer import LocalScorer
from serving.models.scorer import Tensors
from serving.recommender import BATCH_SIZE

_STAND_IN = Path(__file__).parents[1] / "tests" / "serving" / "tf_serving_double.py"


def rows(bench: Bench) -> list[Row]:
    version, found = bench.models.newest().version, []
    with ExitStack() as stack:
        if not (address := bench.tf_serving):
            port, supervisor = free_port(), stack.enter_context(Supervisor(stack.enter_context(bench.scratch())))
            supervisor.start("tf-serving", [sys.executable, "-P", _STAND_IN, bench.models.path, str(port)])
            address = f"{LOOPBACK}:{port}"
        import_tensorflow()
        requests, scorers = _real_requests(bench, version), (GrpcScorer(address), LocalScorer(bench.models.path))
        for scorer in scorers:
            scorer.load(version)
        for lists, request in requests.items():
            calls = [partial(scorer.call, version, "score", request) for scorer in scorers]
            np.testing.assert_allclose(*(call()["fused"] for call in calls), rtol=1e-3, atol=1e-3)
            ms = [[1000 / calls_a_second(call, bench.sizes.run_s / 12) for _ in range(bench.repeats)] for call in calls]
            note = "TF Serving" if bench.tf_serving else "a Python stand-in for TF Serving"
            found.append(Row(f"ms to score a batch of {lists} over gRPC, against in process", *ms, note=note))
    return found


def _real_requests(bench: Bench, version: int) -> dict[int, Tensors]:
    """What a warm worker sends, by the number of lists."""
    warm_up, readers, requests = bench.workload.warm_up, RecentReaders(), {}
    recommender = recommender_for(bench, warm_up)
    for batch in recommender.batches(warm_up):
        recommender.score(batch, readers.find)
    go_live(recommender, version)
    for lists in (1, BATCH_SIZE):
        with patch.object(LocalScorer, "call", autospec=True, side_effect=LocalScorer.call) as call:
            recommender.rescore(pageviews_in(warm_up)[-lists:], readers.find)
        requests[lists] = call.call_args.args[-1]
    return requests
