"""The client of TF Serving. Its stubs import all of TensorFlow, so they are imported on first use."""

import time
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

import grpc
import numpy as np
from numpy.typing import NDArray

from serving.grpc_options import channel_options
from serving.models.batches import in_few_sizes
from serving.models.scorer import ScorerUnavailable, Tensors

_MESSAGE_LIMITS = {"grpc.max_send_message_length": 2**30, "grpc.max_receive_message_length": 2**30}


class GrpcScorer:
    def __init__(
        self, address: str, model_name: str = "nextread", timeout_s: float = 3.0, load_timeout_s: float = 60.0
    ) -> None:
        self._address = address
        self._model_name = model_name
        self._timeout_s = timeout_s
        self._load_timeout_s = load_timeout_s
        self._channel = grpc.insecure_channel(
            address, options=list((channel_options(address) | _MESSAGE_LIMITS).items())
        )

    def load(self, version: int) -> None:
        """TF Serving finds new versions by polling its folder, so this only waits for it."""
        from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, ModelVersionStatus
        from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub

        models = ModelServiceStub(self._channel)
        request = GetModelStatusRequest(model_spec=self._spec(version))
        deadline_s = time.monotonic() + self._load_timeout_s
        reason = "it gave no status"
        while True:
            try:
                for status in models.GetModelStatus(request, timeout=self._timeout_s).model_version_status:
                    if status.state == ModelVersionStatus.AVAILABLE:
                        return
                    reason = status.status.error_message or ModelVersionStatus.State.Name(status.state)
            except grpc.RpcError as error:
                reason = error.details()
            if time.monotonic() > deadline_s:
                raise self._unavailable(version, reason)
            time.sleep(0.1)

    def unload(self, version: int) -> None:
        """TF Serving unloads a version when its folder is deleted."""

    def call(self, version: int, signature: str, inputs: Mapping[str, NDArray[Any]]) -> Tensors:
        return in_few_sizes(partial(self._predict, version, signature), inputs)

    def _predict(self, version: int, signature: str, inputs: Tensors) -> Tensors:
        import tensorflow as tf
        from tensorflow_serving.apis.predict_pb2 import PredictRequest

        request = PredictRequest(model_spec=self._spec(version) | {"signature_name": signature})
        for name, array in inputs.items():
            tensor = request.inputs[name]
            tensor.dtype = tf.as_dtype(array.dtype).as_datatype_enum
            for size in array.shape:
                tensor.tensor_shape.dim.add(size=size)
            tensor.tensor_content = array.tobytes()
        try:
            response = self._predictions.Predict(request, timeout=self._timeout_s)
        except grpc.RpcError as error:
            raise self._unavailable(version, error.details()) from error
        return {name: np.asarray(tf.make_ndarray(tensor)) for name, tensor in response.outputs.items()}

    @cached_property
    def _predictions(self) -> Any:
        from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

        return PredictionServiceStub(self._channel)

    def _spec(self, version: int) -> dict[str, Any]:
        return {"name": self._model_name, "version": {"value": version}}

    def _unavailable(self, version: int, reason: str) -> ScorerUnavailable:
        reason = " ".join(reason.split())[:300]
        return ScorerUnavailable(f"TF Serving at {self._address} did not answer for version {version}: {reason}")
