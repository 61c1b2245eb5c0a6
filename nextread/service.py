"""Starts the service's processes, and local servers for whichever are not given."""

import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from messages.errors import UserError
from nextread.local.broker import start_broker, wait_for_broker
from nextread.local.children import Supervisor, python_argv
from nextread.local.folder import DataFolder
from nextread.local.milvus import start_milvus, wait_for_milvus
from nextread.local.ports import free_port
from nextread.plan import PLAN_VARIABLE, ROLES, Plan, Role
from nextread.settings import Settings
from nextread.web.keys import Keys
from nextread.web.probe import is_ready
from streams.admin import ensure_topics, partition_count
from streams.journal import journal_identity
from streams.reading import KafkaUnavailable
from streams.status import StatusBoard

_USE_MILVUS = {"worker", "embedder"}
_STATE_LAYOUT = 2  # state in another layout is dropped, and rebuilt from Kafka


@dataclass(frozen=True)
class Launch:
    roles: Sequence[Role] = ROLES
    kafka_port: int | None = None
    milvus_port: int | None = None
    lists_from_ms: int = 0
    patient: bool = False


class Service:
    def __init__(self, folder: DataFolder, supervisor: Supervisor, settings: Settings, http: str | None) -> None:
        self.folder = folder
        self.http = http
        self.settings = settings
        self.board = StatusBoard(settings.kafka)
        self._supervisor = supervisor
        self._pids: dict[str, int] = {}

    def watch(self) -> None:
        """Restarts what has died, and keeps the data folder's record of the processes true."""
        self._supervisor.watch()
        if (pids := self._supervisor.pids()) != self._pids:
            self._pids = pids
            self.folder.write_endpoints(
                {"kafka": self.settings.kafka, "service": self.settings.service, "http": self.http, "pids": pids}
            )

    def is_ready(self, board: StatusBoard) -> bool:
        return board.summary().ready and (not self.http or is_ready(self.http))

    def wait_until(self, condition: Callable[[StatusBoard], bool], pause_s: float = 0.05) -> None:
        while True:
            self.watch()
            with suppress(KafkaUnavailable):
                self.board.refresh()
                if condition(self.board):
                    return
            time.sleep(pause_s)


@contextmanager
def running_service(data_dir: Path, settings: Settings, launch: Launch) -> Iterator[Service]:
    with DataFolder(data_dir) as folder, Supervisor(folder.logs, forgiving=not launch.patient) as supervisor:
        settings = _with_servers(folder, supervisor, settings, launch)
        ensure_topics(settings.kafka)
        workers, shards = settings.service.workers, partition_count(settings.kafka, settings.kafka.topics.histories)
        if workers > shards:
            raise UserError(f"{workers} workers need as many partitions, and the histories topic has {shards}")
        plan = Plan(settings, str(_state_folder(folder, settings)), launch.lists_from_ms, launch.patient)
        environment = {PLAN_VARIABLE: msgspec.json.encode(plan).decode()}
        for role in launch.roles:
            for name in [f"worker-{number + 1}" for number in range(workers)] if role == "worker" else [role]:
                supervisor.start(name, python_argv("nextread.roles", role, name), environment)
        service = Service(folder, supervisor, settings, settings.http.url if "web" in launch.roles else None)
        try:
            service.watch()
            yield service
        finally:
            service.board.close()
            supervisor.stop_together([name for name in supervisor.pids() if name.startswith(ROLES)])


def _with_servers(folder: DataFolder, supervisor: Supervisor, settings: Settings, launch: Launch) -> Settings:
    kafka, service, http = settings.kafka, settings.service, settings.http
    starts_milvus = not service.milvus and bool(_USE_MILVUS & set(launch.roles))
    if starts_milvus and "embedder" not in launch.roles:
        raise UserError("A worker without the embedder beside it needs --milvus: the Milvus that the embedder fills")
    for port, purpose in ((launch.kafka_port, "Kafka"), (launch.milvus_port, "Milvus")):
        free_port(port, purpose)  # before anything is downloaded or started
    if "web" in launch.roles:
        Keys(http.host)
        free_port(http.port, "HTTP", http.host)
    if starts_milvus:
        service = replace(service, milvus=start_milvus(supervisor, folder.milvus, launch.milvus_port))
    if not kafka.servers:
        servers = start_broker(supervisor, folder.kafka, launch.kafka_port)
        kafka = replace(kafka, servers=servers, security_protocol="PLAINTEXT", replication=1)
        wait_for_broker(supervisor, servers)
    if starts_milvus:
        wait_for_milvus(supervisor, service.milvus)
    model_dir = Path(service.model_dir or folder.models).absolute()
    model_dir.mkdir(parents=True, exist_ok=True)
    if "web" in launch.roles:
        http = replace(http, port=free_port(http.port, "HTTP", http.host))
    return replace(settings, kafka=kafka, http=http, service=replace(service, model_dir=str(model_dir)))


def _state_folder(folder: DataFolder, settings: Settings) -> Path:
    """Local state belongs to one journal. What was kept for another is only a copy of what that Kafka holds."""
    state = folder.state / f"{journal_identity(settings.kafka)}-{_STATE_LAYOUT}"
    for other in set(folder.state.iterdir()) - {state}:
        shutil.rmtree(other, ignore_errors=True)
    return state
