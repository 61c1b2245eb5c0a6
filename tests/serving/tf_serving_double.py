"""A stand-in for TF Serving on its official stubs: `python tests/serving/tf_serving_double.py FOLDER PORT`.

Like the real server with `model_version_policy { all {} }`, it polls a folder for numbered SavedModels, and refuses
a version that it has not loaded.
"""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import tensorflow as tf
from tensorflow_serving.apis import model_service_pb2_grpc, prediction_service_pb2_grpc
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusResponse, ModelVersionStatus
from tensorflow_serving.apis.predict_pb2 import PredictResponse


class TfServingDouble(
    prediction_service_pb2_grpc.PredictionServiceServicer, model_service_pb2_grpc.ModelServiceServicer
):
    def __init__(self, folder: Path, port: int = 0, model_name: str = "nextread") -> None:
        self._folder = folder
        self._model_name = model_name
        self._models = {}
        self._stopping = threading.Event()
        self._poller = threading.Thread(target=self._poll, daemon=True)
        options = [("grpc.max_receive_message_length", 2**31 - 1), ("grpc.so_reuseport", 0)]
        self._server = grpc.server(ThreadPoolExecutor(4), options=options)
        prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(self, self._server)
        model_service_pb2_grpc.add_ModelServiceServicer_to_server(self, self._server)
        self.port = self._server.add_insecure_port(f"127.0.0.1:{port}")
        self.address = f"127.0.0.1:{self.port}"

    def __enter__(self):
        self._server.start()
        self._poller.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._server.stop(grace=None).wait()
        self._poller.join()

    def GetModelStatus(self, request, context):
        self._model(request.model_spec, context)
        status = ModelVersionStatus(version=request.model_spec.version.value, state=ModelVersionStatus.AVAILABLE)
        return GetModelStatusResponse(model_version_status=[status])

    def Predict(self, request, context):
        signature = self._model(request.model_spec, context).signatures.get(request.model_spec.signature_name)
        if signature is None:
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, "no such signature")
        inputs = {name: tf.constant(tf.make_ndarray(tensor)) for name, tensor in request.inputs.items()}
        expected = {name: spec.dtype for name, spec in signature.structured_input_signature[1].items()}
        if {name: tensor.dtype for name, tensor in inputs.items()} != expected:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, f"the signature takes {expected}")
        try:
            outputs = {name: tf.make_tensor_proto(tensor.numpy()) for name, tensor in signature(**inputs).items()}
        except (TypeError, tf.errors.OpError) as error:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error)[:1000])
        return PredictResponse(model_spec=request.model_spec, outputs=outputs)

    def _model(self, spec, context):
        if not spec.HasField("version"):  # stricter than the real server, which would take the newest
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "the request names no version")
        model = self._models.get(spec.version.value) if spec.name == self._model_name else None
        if model is None:
            context.abort(grpc.StatusCode.NOT_FOUND, f"version {spec.version.value} of {spec.name} is not loaded")
        return model

    def _poll(self):
        while not self._stopping.wait(0.1):
            folders = {int(path.name): path for path in self._folder.glob("*") if path.name.isdigit()}
            for version in self._models.keys() - folders.keys():
                del self._models[version]
            for version in sorted(folders.keys() - self._models.keys()):
                try:
                    self._models[version] = tf.saved_model.load(str(folders[version]))
                except (OSError, ValueError, tf.errors.OpError) as error:
                    print(f"Could not load version {version}: {error}", file=sys.stderr)


if __name__ == "__main__":
    with TfServingDouble(Path(sys.argv[1]), int(sys.argv[2])) as double:
        print(double.address, flush=True)
        threading.Event().wait()
