"""Stands before Milvus Lite and behaves like a strict server: a write stays unseen until a strong read."""

from concurrent.futures import ThreadPoolExecutor

import grpc
from pymilvus.grpc_gen import common_pb2, milvus_pb2


class MilvusRelay(grpc.GenericRpcHandler):
    def __init__(self, lite_uri: str) -> None:
        self.is_lite = False  # whether it gives Lite's own version
        self.reads: list[str] = []  # their consistency levels
        self.search_sizes: list[int] = []
        self._unseen: list[tuple[str, bytes]] = []
        self._lite = grpc.insecure_channel(lite_uri.removeprefix("http://"), [("grpc.enable_http_proxy", 0)])
        self._server = grpc.server(ThreadPoolExecutor(1), [self])
        self.uri = f"http://127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop(0).wait()
        self._lite.close()

    def service(self, call):
        return grpc.unary_unary_rpc_method_handler(lambda request, _: self._answer(call.method, request))

    def _answer(self, method: str, request: bytes) -> bytes:
        match method.rpartition("/")[2]:
            case "GetVersion" if not self.is_lite:
                return milvus_pb2.GetVersionResponse(version="v3.0.5").SerializeToString()
            case "Upsert":
                self._unseen.append((method, request))
                return milvus_pb2.MutationResult().SerializeToString()
            case "Query":
                self._note(milvus_pb2.QueryRequest.FromString(request))
            case "Search":
                self._note(search := milvus_pb2.SearchRequest.FromString(request))
                self.search_sizes.append(search.nq)
        return self._lite.unary_unary(method)(request)

    def _note(self, read) -> None:
        self.reads.append(common_pb2.ConsistencyLevel.Name(read.consistency_level))
        while self.reads[-1] == "Strong" and self._unseen:
            method, request = self._unseen.pop(0)
            self._lite.unary_unary(method)(request)
