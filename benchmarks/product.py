"""The real service, with a live model and warm signals."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from msgspec.structs import replace

from benchmarks.bench import Bench
from benchmarks.kafka_load import publish
from benchmarks.workload import Present
from nextread.plan import ROLES
from serving.models.versions import ModelFolder
from streams.status.board import StatusBoard
from streams.status.roles import TrainerStatus
from tests.running import Running, eventually


class Product(Running):
    """On a copy of the models."""

    def __init__(self, bench: Bench, folder: Path, trains: bool = False, env: dict[str, str] | None = None) -> None:
        self.models = ModelFolder(shutil.copytree(bench.models.path, folder / "models"))
        roles = [f"--role={role}" for role in ROLES if trains or role != "trainer"]
        super().__init__(folder / "service", "--model-dir", self.models.path, *roles, env=env)

    def copy_version(self) -> int:
        """The wanted one, under a new number."""
        original = self.models.wanted()
        manifest = replace(original, version=self.models.next_version())
        with self.models.drafting(manifest) as draft:
            for name in original.checksums:
                shutil.copy(self.models.path / str(original.version) / name, draft / name)
        return manifest.version

    def wait_for_model(self) -> None:
        version = self.models.wanted().version
        eventually(lambda: self.settle().model_version == version, f"version {version} to be live")


@contextmanager
def warm_product(
    bench: Bench, trains: bool = False, present: Present | None = None, env: dict[str, str] | None = None
) -> Iterator[Product]:
    with bench.scratch() as folder, Product(bench, folder, trains, env) as product:
        product.wait_for_model()
        publish(product.kafka, map(present.moved, bench.workload.warm_up) if present else bench.workload.warm_up)
        product.settle()
        if trains:
            eventually(lambda: product.summary().up_to_date, "the trainer to catch up")
        yield product


@contextmanager
def trainer_beside(product: Product, env: dict[str, str] | None = None) -> Iterator[Running]:
    """It starts at the head of the journal, so it is busy throughout. The live version is pinned meanwhile."""
    product.models.pin(product.models.wanted().version)
    options = "--role=trainer", "--kafka", product.kafka.servers, "--model-dir", product.models.path
    with Running(product.folder.with_name("trainer"), *options, env=env) as node:
        board = StatusBoard(product.kafka)
        eventually(lambda: board.refresh() or board.one(TrainerStatus), "the trainer to start")
        board.close()
        yield node


@contextmanager
def trainer_stopped(node: Running) -> Iterator[None]:
    """For another system's turn."""
    (trainer := psutil.Process(node.pids()["trainer"])).suspend()
    try:
        yield
    finally:
        trainer.resume()
