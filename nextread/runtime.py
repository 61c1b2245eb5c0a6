"""What a process sets up before it imports the numerical libraries."""

import logging
import os
from pathlib import Path

_REPEATED_EVERY_S = 30
_TENSORFLOW = {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "KERAS_BACKEND": "tensorflow",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",  # several of our processes may share one card
}


def prepare_environment() -> None:
    _set_defaults(GRPC_VERBOSITY="ERROR", OPENBLAS_NUM_THREADS="1")  # its idle threads spin, and our matrices are small
    _set_defaults(**_TENSORFLOW)
    # gRPC would start threads in the copy that writes a snapshot, and they abort it once it has closed their sockets.
    os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"


def prepare_process(
    level: int = logging.INFO, log_format: str = "%(message)s", handler: logging.Handler | None = None
) -> None:
    prepare_environment()
    logging.basicConfig(level=logging.WARNING, format=log_format, handlers=[handler or logging.StreamHandler()])
    for package in ("nextread", "replay", "serving", "streams", "training"):
        logging.getLogger(package).setLevel(level)


class WithoutRepeats(logging.Filter):
    """While a server is down, its clients complain dozens of times a second."""

    def __init__(self) -> None:
        self._period = 0
        self._said: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING or record.exc_info:
            return True
        if (period := int(record.created // _REPEATED_EVERY_S)) != self._period:
            self._period, self._said = period, set()
        message = record.getMessage()
        is_new = message not in self._said
        self._said.add(message)
        return is_new


def import_tensorflow() -> None:
    """Its C++ side announces itself on standard error before any setting of its log level applies."""
    _set_defaults(**_TENSORFLOW)
    original = os.dup(2)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        import tensorflow  # noqa: F401
    finally:
        os.dup2(original, 2)
        os.close(original)


def _set_defaults(**variables: str) -> None:
    for variable, value in variables.items():
        os.environ.setdefault(variable, value)
