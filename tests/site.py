"""A running service as a publisher sees it: through its commands, its topics and HTTP."""

import json
import os
import signal
import time
import uuid
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from urllib.parse import urlsplit

from confluent_kafka import Producer
from msgspec.structs import asdict, replace

from messages.topics import Topics
from streams.kafka.clients import KafkaSettings
from tests.running import Running, eventually, nextread

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
FRONT = "intake", "worker", "web"
KEY = "the-admin-key-of-these-tests"


def now_ms():
    return time.time_ns() // 1_000_000


def own_topics(servers, partitions=4):
    """A group and topic names that no other test uses."""
    prefix = uuid.uuid4().hex[:8]
    topics = Topics(**{field: f"{prefix}-{field.replace('_', '-')}" for field in Topics.__struct_fields__})
    return KafkaSettings(servers=servers, group=prefix, partitions=partitions, topics=topics)


def settings_for(kafka):
    names = {f"NEXTREAD_KAFKA__TOPICS__{field.upper()}": name for field, name in asdict(kafka.topics).items()}
    return names | {"NEXTREAD_KAFKA__GROUP": kafka.group, "NEXTREAD_KAFKA__PARTITIONS": str(kafka.partitions)}


def with_topics(kafka, **names):
    return replace(kafka, topics=replace(kafka.topics, **names))


def listed(message):
    return [item["article_id"] for item in message["items"]]


@contextmanager
def paused(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


class Machine(Running):
    """Some roles on a Kafka that is there already. Without the trainer there is no model, so nothing calls Milvus."""

    def __init__(self, folder, kafka, roles=FRONT, *options, env=None):
        servers = "--kafka", kafka.servers, "--milvus", folder.with_name("unused.db")
        super().__init__(
            folder, *servers, *(f"--role={role}" for role in roles), *options, env=settings_for(kafka) | (env or {})
        )


def machine_with(settings, folder, broker, roles, **env):
    """With these settings, topics of its own, and an admin key."""
    (path := folder / "nextread.toml").write_text(settings)
    env = {"NEXTREAD_CONFIG": str(path), "NEXTREAD_ADMIN_KEY": KEY} | env
    return Machine(folder / "news", own_topics(broker, partitions=2), roles, env=env)


class Site:
    """Its portal keeps it apart from other tests on the same service."""

    def __init__(self, service, is_whole=True):
        self.service, self.topics, self.portal = service, service.kafka.topics, uuid.uuid4().hex[:8]
        self.producer = Producer({"bootstrap.servers": service.kafka.servers, "log_level": 0})
        eventually(lambda: self.is_ready("/readyz" if is_whole else "/healthz"), "the HTTP API")

    def is_ready(self, path="/readyz"):
        with suppress(OSError):
            return self.call("GET", path)[0] == 200

    def call(self, method, path, body=None, headers=None):
        headers = {"X-API-Key": KEY} if headers is None else headers  # a service without keys ignores it
        with closing(HTTPConnection(urlsplit(self.service.url()).netloc, timeout=30)) as connection:
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            reply = connection.getresponse()
            return reply.status, reply.read().decode() if path == "/metrics" else json.load(reply)

    def post(self, kind, items):
        """And waits until they are handled."""
        status, reply = self.call("POST", f"/v1/{kind}", items)
        assert status == 202, reply
        self.service.settle()

    def send(self, topic, value, key=None, **options):
        self.producer.produce(topic, json.dumps(value) if isinstance(value, dict) else value, key, **options)
        assert self.producer.flush(60) == 0

    def id(self, name):
        return f"{self.portal}-{name}"

    def article(self, name, **fields):
        return {"article_id": self.id(name), "portal_id": self.portal, "published_at_ms": now_ms() - HOUR} | fields

    def view(self, reader, article, **fields):
        ids = {"user_id": self.id(reader), "article_id": self.id(article), "portal_id": self.portal}
        return ids | {"timestamp_ms": now_ms()} | fields

    def replay(self, folder, articles, pageviews):
        options = []
        for name, rows in (("articles", articles), ("pageviews", pageviews)):
            (path := folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
            options += [f"--{name}", path] if rows else []
        nextread("replay", "--data-dir", self.service.folder, *options, check=True)
        self.service.settle()

    def names(self, message):
        return [name.removeprefix(f"{self.portal}-") for name in listed(message)]

    def get(self, path, parameters=""):
        status, message = self.call("GET", f"{path}?portal_id={self.portal}&{parameters}")
        assert status == 200, message
        return message

    def offered(self, reader="newcomer", parameters=""):
        return self.names(self.get(f"/v1/users/{self.id(reader)}/recommendations", parameters))

    def trending(self):
        return self.names(self.get("/v1/trending"))

    def history(self, reader):
        status, message = self.call("GET", f"/v1/users/{self.id(reader)}/history")
        assert status == 200, message
        return self.names(message)

    def lists(self, reader=""):
        """On the topic, for the readers whose names begin so."""
        return [message for message in self.service.lists() if message["user_id"].startswith(self.id(reader))]

    def delete(self, reader):
        assert self.call("DELETE", f"/v1/users/{self.id(reader)}") == (200, {"deleted": True})

    def status(self, *options):
        return json.loads(nextread("status", "--data-dir", self.service.folder, "--json", *options).stdout)

    def problems(self):
        """Their causes by kind, as `/readyz` gives them."""
        found = {}
        for problem in self.call("GET", "/readyz")[1].get("problems", []):
            found[problem["kind"]] = found.get(problem["kind"], "") + problem["cause"]
        return found
