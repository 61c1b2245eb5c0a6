"""Three Kafka brokers on loopback, with Kafka's own times for a failover."""

import threading
import uuid
from contextlib import ExitStack, contextmanager, suppress

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource

from nextread.local.broker import NAME, start_broker
from nextread.local.children import Supervisor
from nextread.local.ports import LOOPBACK, free_port
from tests.running import eventually

QUICK_CLEANING = {"log.cleaner.backoff.ms": 500, "log.retention.check.interval.ms": 1000}
_REPLICATED = {
    "default.replication.factor": 3,
    "min.insync.replicas": 2,
    "offsets.topic.num.partitions": 3,
    "offsets.topic.replication.factor": 3,
    "transaction.state.log.num.partitions": 3,
    "transaction.state.log.replication.factor": 3,
    "transaction.state.log.min.isr": 2,
    "broker.heartbeat.interval.ms": 2000,
    "broker.session.timeout.ms": 9000,
    "leader.imbalance.check.interval.seconds": 10,
}


class Cluster:
    """A broker that dies is started again, unless it is `held_down`."""

    def __init__(self, folders):
        self._folders = folders
        self._down = set()
        self._stop = threading.Event()

    def __enter__(self):
        ports, cluster_id = set(), uuid.uuid4().hex
        while len(ports) < 6:
            ports.add(free_port())
        clients, controllers = sorted(ports)[:3], sorted(ports)[3:]
        voters = ",".join(f"{node}@{LOOPBACK}:{port}" for node, port in enumerate(controllers))
        self._stack, self._supervisors = ExitStack(), []
        for node, folder in enumerate(self._folders):
            listeners = f"CLIENT://{LOOPBACK}:{clients[node]},CONTROLLER://{LOOPBACK}:{controllers[node]}"
            own = {"node.id": node, "listeners": listeners, "controller.quorum.voters": voters}
            self._supervisors.append(supervisor := self._stack.enter_context(Supervisor(folder / "logs")))
            supervisor.never_give_up()
            start_broker(supervisor, folder, clients[node], _REPLICATED | QUICK_CLEANING | own, cluster_id)
        self.servers = ",".join(f"{LOOPBACK}:{port}" for port in clients)
        self._watcher = threading.Thread(target=self._watch)
        self._watcher.start()
        self.wait_until_whole()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._watcher.join()
        self._stack.close()

    def pid(self, node):
        return self._supervisors[node].pids()[NAME]

    @contextmanager
    def held_down(self, node):
        self._down.add(node)
        try:
            yield
        finally:
            self._down.discard(node)

    def metadata(self):
        with suppress(KafkaException):
            return admin_of(self.servers).list_topics(timeout=3)

    def wait_until_whole(self):
        def is_whole():
            if not (found := self.metadata()) or len(found.brokers) < 3:
                return False
            partitions = [at for topic in found.topics.values() for at in topic.partitions.values()]
            return all(at.leader >= 0 and len(at.isrs) == len(at.replicas) for at in partitions)

        eventually(is_whole, "every replica to be in step")

    def _watch(self):
        while not self._stop.wait(0.2):
            for node, supervisor in enumerate(self._supervisors):
                if node not in self._down:
                    supervisor.watch()


def admin_of(servers):
    return AdminClient({"bootstrap.servers": servers, "log_level": 0, "socket.timeout.ms": 5000})


def administer(servers, request):
    """`request` takes an admin client and gives futures by key. It is repeated until a broker takes it."""

    def attempt():
        with suppress(KafkaException):
            admin = admin_of(servers)
            return [future.result() for future in request(admin).values()]

    return eventually(attempt, "Kafka to take a request")


def compact_eagerly(servers, topics):
    """From now on within seconds."""
    configure(servers, topics, {"segment.ms": 2000, "min.cleanable.dirty.ratio": 0})


def keep_tombstones(servers, topics, for_ms):
    configure(servers, topics, {"delete.retention.ms": for_ms})


def configure(servers, topics, settings):
    entries = [ConfigEntry(name, str(to), incremental_operation=AlterConfigOpType.SET) for name, to in settings.items()]
    resources = [ConfigResource("topic", topic, incremental_configs=entries) for topic in topics]
    administer(servers, lambda admin: admin.incremental_alter_configs(resources))


@contextmanager
def filled(disk):
    with suppress(OSError), (disk / "filler").open("wb", buffering=0) as file:
        while True:
            file.write(bytes(2**20))
    try:
        yield
    finally:
        (disk / "filler").unlink()
