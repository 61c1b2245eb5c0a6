"""Starts the service's processes, and local servers for whichever are not given."""

import logging
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from messages.errors import UserError
from nextread.local.broker import start_broker, wait_for_broker
from nextread.local.children import Supervisor, python_argv
from nextread.local.folder import DataFolder
from nextread.local.milvus import start_milvus, wait_for_milvus
from nextread.local.ports import free_port
from nextread.plan import BACKGROUND, PLAN_VARIABLE, ROLES, Plan, Role, unique_name
from nextread.settings import Settings
from nextread.web.keys import Keys
from nextread.web.probe import is_ready
from serving.disk import disk_problem
from streams.kafka.accepted import AcceptedReader
from streams.kafka.admin import ensure_topics, shard_count
from streams.kafka.clients import KafkaUnavailable
from streams.kafka.offsets import Offsets
from streams.monitor.migration import move_first_release
from streams.status.board import StatusBoard
from streams.status.heartbeat import Heartbeat
from streams.status.roles import NodeStatus

log = logging.getLogger(__name__)

_USE_MILVUS = {"worker", "embedder"}
_STATE_LAYOUT = 3  # state in another layout is dropped, and rebuilt from Kafka
_STARTING_FOR_S = 120


@dataclass(frozen=True)
class Launch:
    roles: Sequence[Role] = ROLES
    kafka_port: int | None = None
    milvus_port: int | None = None
    lists_from_ms: int | Literal["now"] = 0  # "now" is the first time that this was asked for
    in_lockstep: bool = False


class Service:
    def __init__(self, folder: DataFolder, supervisor: Supervisor, settings: Settings, http: str | None) -> None:
        self.folder = folder
        self.http = http
        self.settings = settings
        self.board = StatusBoard(settings.kafka, timeout_s=5)
        self.status = NodeStatus(has_feeds=bool(settings.site.feeds))
        self._supervisor = supervisor
        self._recorded: object = None
        self._started_s = time.monotonic()

    def watch(self) -> None:
        """Restarts what has died, and keeps the data folder's record of the processes true."""
        if time.monotonic() - self._started_s > _STARTING_FOR_S:
            self._supervisor.never_give_up()
        self._supervisor.watch()
        problems, pids = self._supervisor.problems(), self._supervisor.pids()
        for problem in set(problems) - set(self.status.problems):
            if problem.kind == "disk_full":
                log.error("%s", problem.cause)
        self.status.problems = problems
        if (pids, problems) != self._recorded:
            servers = {"kafka": self.settings.kafka, "service": self.settings.service, "http": self.http}
            with suppress(OSError):  # the disk is full; it is written once there is room
                self.folder.write_endpoints(servers | {"pids": pids, "problems": problems})
                self._recorded = pids, problems

    def wait_until_ready(self) -> None:
        self.wait_until(self.is_ready, pause_s=0.2)
        self._supervisor.never_give_up()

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
    with DataFolder(data_dir) as folder, Supervisor(folder.logs, forgiving=not launch.in_lockstep) as supervisor:
        if disk_problem(folder.path):
            raise UserError(f"The disk of {folder.path} is full: make room, and start again")
        plan = _plan(folder, _with_servers(folder, supervisor, settings, launch), launch, not settings.kafka.servers)
        settings, environment = plan.settings, {PLAN_VARIABLE: msgspec.json.encode(plan).decode()}
        for role in (role for role in launch.roles if role != "feeds" or settings.site.feeds):
            for name in [f"worker-{n + 1}" for n in range(settings.service.workers)] if role == "worker" else [role]:
                argv = python_argv("nextread.roles", role, name)
                supervisor.start(name, argv, environment, is_essential=role not in BACKGROUND)
        service = Service(folder, supervisor, settings, settings.http.url if "web" in launch.roles else None)
        try:
            with closing(service.board), Heartbeat(settings.kafka, unique_name(folder.path), lambda: service.status):
                service.watch()
                yield service
        finally:
            supervisor.stop_together([name for name in supervisor.pids() if name.startswith(ROLES)])


def _plan(folder: DataFolder, settings: Settings, launch: Launch, has_local_broker: bool) -> Plan:
    ensure_topics(settings.kafka)
    if (workers := settings.service.workers) > (shards := shard_count(settings.kafka)):
        raise UserError(
            f"{workers} workers need as many shards, and the histories topic began with {shards} partitions"
        )
    accepted, state = AcceptedReader(settings.kafka), str(_state_folder(folder, settings))
    if (lists_from_ms := launch.lists_from_ms) == "now":
        lists_from_ms = accepted.first_value("lists from", time.time_ns() // 1_000_000)
    return Plan(settings, state, lists_from_ms, launch.in_lockstep, has_local_broker, accepted.secret())


def _with_servers(folder: DataFolder, supervisor: Supervisor, settings: Settings, launch: Launch) -> Settings:
    kafka, service, http = settings.kafka, settings.service, settings.http
    starts_milvus = not service.milvus and bool(_USE_MILVUS & set(launch.roles))
    if starts_milvus and "embedder" not in launch.roles:
        raise UserError("A worker without the embedder beside it needs --milvus: the Milvus that the embedder fills")
    for port, purpose in ((launch.kafka_port, "Kafka"), (launch.milvus_port, "Milvus")):
        free_port(port, purpose)  # before anything is downloaded or started
    if "web" in launch.roles:
        Keys(http.host, settings.site.origins)
        free_port(http.port, "HTTP", http.host)
    if starts_milvus:
        service = replace(service, milvus=start_milvus(supervisor, folder.milvus, launch.milvus_port))
    if not kafka.servers:
        servers = start_broker(supervisor, folder.kafka, launch.kafka_port)
        kafka = replace(kafka, servers=servers, security_protocol="PLAINTEXT", replication=None)
        wait_for_broker(supervisor, servers)
    if starts_milvus:
        wait_for_milvus(supervisor, service.milvus)
    model_dir = Path(service.model_dir or folder.models).absolute()
    model_dir.mkdir(parents=True, exist_ok=True)
    if "web" in launch.roles:
        http = replace(http, port=free_port(http.port, "HTTP", http.host))
    return replace(settings, kafka=kafka, http=http, service=replace(service, model_dir=str(model_dir)))


def _state_folder(folder: DataFolder, settings: Settings) -> Path:
    """Local state holds offsets of these two topics. What was kept for others is only a copy of what they hold."""
    topics = settings.kafka.topics
    state = folder.state / f"{Offsets(settings.kafka, topics.journal, topics.histories).identity}-{_STATE_LAYOUT}"
    move_first_release(folder.state, Offsets(settings.kafka, topics.journal).identity, state)
    for other in set(folder.state.iterdir()) - {state}:
        shutil.rmtree(other, ignore_errors=True)
    return state
