"""The HTTP API of one real service with two workers. Each test keeps to a portal and readers of its own."""

import asyncio
import os
import shutil
import signal
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import msgspec
import orjson
import psutil
import pytest

from messages import replies
from messages.errors import UserError
from messages.experiments import ExperimentSettings, Group
from messages.queries import Endpoint, RulesQuery
from messages.recommendations import Recommendation
from messages.topics import Topics
from nextread.service import Launch, Service, running_service
from nextread.settings import ServiceSettings, Settings
from streams.kafka.clients import KafkaSettings, Producer
from streams.kafka.reading import read_to_end
from streams.status.roles import WorkerStatus
from streams.worker.queries import WorkerLine

EXPERIMENT = ExperimentSettings(groups=(Group("a", "follow"), Group("b", "popular")))


@pytest.fixture(scope="module")
def service(broker: str, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Service]:
    topics = Topics(**{field: f"api-{field}" for field in Topics.__struct_fields__})
    settings = Settings(
        # Without the trainer there is no model, so nothing calls this Milvus.
        service=ServiceSettings(workers=2, milvus=str(tmp_path_factory.mktemp("milvus") / "unused.db")),
        kafka=KafkaSettings(servers=broker, group="api", partitions=4, topics=topics),
        experiment=EXPERIMENT,
    )
    with running_service(tmp_path_factory.mktemp("api"), settings, Launch(["intake", "worker", "web"])) as running:
        running.wait_until(lambda board: running.is_ready(board) and board.summary().workers == 2, 0.2)
        yield running


def now_ms() -> int:
    return time.time_ns() // 1_000_000


class Site:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.portal = uuid.uuid4().hex[:8]

    def call(self, method: str, path: str, body: object = None, **headers: str) -> tuple[int, Any]:
        connection = HTTPConnection(urlsplit(self.service.http or "").netloc, timeout=30)
        raw = body if body is None or isinstance(body, bytes) else orjson.dumps(body)
        connection.request(method, path, raw, {name.replace("_", "-"): value for name, value in headers.items()})
        response = connection.getresponse()
        return response.status, orjson.loads(response.read())

    def id(self, name: object) -> str:
        return f"{self.portal}-{name}"

    def publish(self, count: int, describe: Callable[[int], dict[str, Any]] = lambda _: {}) -> None:
        """Article 0 is an hour old, and each further one is an hour older."""
        articles = [
            {"article_id": self.id(n), "portal_id": self.portal, "published_at_ms": now_ms() - (n + 1) * 3_600_000}
            | describe(n)
            for n in range(count)
        ]
        assert self.call("POST", "/v1/articles", articles) == (202, {"accepted": count})
        self.settle()

    def view(self, reader: str, article: object) -> dict[str, Any]:
        ids = {"user_id": self.id(reader), "article_id": self.id(article), "portal_id": self.portal}
        return ids | {"timestamp_ms": now_ms()}

    def read(self, reader: str, *articles: object) -> None:
        assert self.call("POST", "/v1/pageviews", [self.view(reader, article) for article in articles])[0] == 202

    def reader_path(self, reader: str) -> str:
        return f"/v1/users/{quote(self.id(reader), safe='')}"

    def listed(self, reader: str, parameters: str = "") -> list[int]:
        return self.numbers(f"{self.reader_path(reader)}/recommendations?portal_id={self.portal}&{parameters}")

    def history(self, reader: str) -> list[int]:
        return self.numbers(f"{self.reader_path(reader)}/history")

    def numbers(self, path: str) -> list[int]:
        status, message = self.call("GET", path)
        assert status == 200, message
        return [int(item["article_id"].removeprefix(f"{self.portal}-")) for item in message["items"]]

    def settle(self) -> None:
        self.service.wait_until(lambda board: board.summary().lag == 0)

    def topic(self, name: str) -> list[dict[str, Any]]:
        values = [message.value() for batch in read_to_end(self.service.settings.kafka, name) for message in batch]
        return [orjson.loads(value) for value in values if value and self.portal.encode() in value]


@pytest.fixture
def site(service: Service) -> Site:
    return Site(service)


def eventually(condition: Callable[[], bool]) -> None:
    deadline_s = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.05)


def test_a_new_reader_gets_a_full_list_with_titles(site: Site) -> None:
    site.publish(12, lambda n: {"title": f"<b>{n}</b>", "url": f"/story/{n}"})
    status, message = site.call("GET", f"{site.reader_path('new')}/recommendations?portal_id={site.portal}")
    assert status == 200
    assert (message["user_id"], message["article_id"], message["model_version"]) == (site.id("new"), None, None)
    assert [(item["title"], item["url"]) for item in message["items"]] == [
        (f"<b>{n}</b>", f"/story/{n}") for n in range(10)
    ]
    assert site.history("new") == []


def test_a_reader_of_300_articles_is_offered_none_of_them_even_straight_away(site: Site) -> None:
    site.publish(420)
    site.read("keen", *range(300))
    at_once = site.listed("keen", "limit=100")
    site.settle()
    for listed in (at_once, site.listed("keen", "limit=100")):
        assert len(set(listed)) == 100
        assert min(listed) >= 300


def test_concurrent_readers_each_get_their_own_list(site: Site) -> None:
    site.publish(11)

    def visit(number: int) -> list[int]:
        site.read(f"r{number}", number % 11)
        return sorted(site.listed(f"r{number}"))

    with ThreadPoolExecutor(16) as threads:
        lists = list(threads.map(visit, range(48)))
    assert lists == [[n for n in range(11) if n != number % 11] for number in range(48)]


def test_the_article_being_viewed_is_left_out_and_not_stored(site: Site) -> None:
    site.publish(3)
    assert sorted(site.listed("glancer", f"article_id={site.id(1)}")) == [0, 2]
    assert sorted(site.listed("glancer")) == [0, 1, 2]


def test_filters_still_fill_the_list(site: Site) -> None:
    site.publish(200, lambda n: {"category": "rare" if n % 20 == 19 else "usual", "is_paywalled": n < 190})
    assert sorted(site.listed("r", "category=rare")) == list(range(19, 200, 20))
    assert sorted(site.listed("r", "paywalled=false")) == list(range(190, 200))
    assert sorted(site.listed("r", f"max_age_hours=3.5&exclude={site.id(1)}")) == [0, 2]
    assert site.listed("r", "category=unknown") == []


def test_a_withdrawn_article_leaves_the_lists_of_every_worker(site: Site) -> None:
    site.publish(3)
    assert site.call("DELETE", f"/v1/articles/{site.id(0)}")[0] == 202
    site.settle()
    assert [site.listed(f"r{n}") for n in range(12)] == [[1, 2]] * 12


def test_expiry_and_embargo_need_no_events(site: Site) -> None:
    site.read("clock", "elsewhere")
    soon_ms = now_ms() + 2000
    site.publish(2, lambda n: {"expires_at_ms": soon_ms} if n == 0 else {"published_at_ms": soon_ms})
    before = site.listed("r")
    assert before == [0] or now_ms() >= soon_ms
    eventually(lambda: site.listed("r") == [1])


def test_one_reader_cannot_make_an_article_trend(site: Site) -> None:
    site.publish(3)
    views = [site.view("bot", 0) | {"timestamp_ms": now_ms() - n} for n in range(200)]
    site.call("POST", "/v1/pageviews", views + [site.view(f"r{n}", 2) for n in range(3)])
    site.settle()
    assert site.numbers(f"/v1/trending?portal_id={site.portal}") == [2, 0]


@pytest.mark.parametrize("name", ["a/b", "\"' or 1==1 --", "{x}%2F%", "ü 読?#&", "../.."])
def test_an_id_stays_an_id(site: Site, name: str) -> None:
    site.publish(2, lambda n: {"article_id": site.id(name)} if n else {})
    site.read(name, 0)
    assert site.call("DELETE", f"/v1/articles/{quote(site.id(name), safe='')}")[0] == 202
    site.settle()
    assert (site.history(name), site.listed("other")) == ([0], [0])
    status, similar = site.call("GET", f"/v1/articles/{quote(site.id(name), safe='')}/similar")
    assert (status, similar["article_id"], similar["items"]) == (200, site.id(name), [])


def test_a_batch_with_a_bad_item_is_refused_whole(site: Site) -> None:
    answer = site.call("POST", "/v1/pageviews", [site.view("r", 0), {"article_id": "a"}])
    assert answer == (400, {"error": "item 1: user_id is missing"})
    site.read("r", 1)
    assert [view["article_id"] for view in site.topic(site.service.settings.kafka.topics.pageviews)] == [site.id(1)]


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "named"),
    [
        ("GET", "/v1/users/r/recommendations?limit=101", None, 400, "limit: expected int <= 100"),
        ("GET", "/v1/users/r/recommendations?limit=ten", None, 400, "limit"),
        ("GET", "/v1/trending?max_age_hours=nan", None, 400, "max_age_hours"),
        ("GET", "/v1/trending?paywall=false", None, 400, "no parameter paywall"),
        ("GET", f"/v1/users/{'x' * 257}/recommendations", None, 400, "256"),
        ("POST", "/v1/pageviews", [{}] * 5001, 413, "5000"),
        ("POST", "/v1/pageviews", b"[" * 100_000, 400, "JSON"),
        ("POST", "/v1/pageviews", b"\xff", 400, "UTF-8"),
        ("POST", "/v1/articles", b"", 400, "no value"),
        ("POST", "/v1/articles", {"article_id": "a", "body": "x" * 900_001}, 413, "900000"),
        ("GET", "/v1/pageviews", None, 405, "Not Allowed"),
    ],
    ids=range(11),
)
def test_a_refusal_names_its_cause(site: Site, method: str, path: str, body: object, status: int, named: str) -> None:
    answer = site.call(method, path, body)
    assert answer[0] == status
    assert named in answer[1]["error"]


def test_an_oversized_body_is_refused_before_it_is_sent(site: Site) -> None:
    answer = site.call("POST", "/v1/pageviews", b"", Content_Length=str(2**30))
    assert answer == (413, {"error": "the body is larger than the limit of 16777216 bytes"})


def test_rules_are_the_same_over_http_and_on_the_topic(site: Site) -> None:
    site.publish(4)
    kafka, pin = site.service.settings.kafka, {"action": "pin", "article_id": site.id(3), "portal_id": site.portal}
    assert site.call("PUT", f"/v1/rules/{site.id('lead')}", pin)[0] == 202
    producer = Producer(kafka)
    producer.send(kafka.topics.rules, orjson.dumps({"action": "block", "article_id": site.id(0)}), site.id("legal"))
    producer.flush()
    eventually(lambda: [site.listed(f"r{n}") for n in range(12)] == [[3, 1, 2]] * 12)
    assert {"rule_id": site.id("lead")} | pin in site.call("GET", "/v1/rules")[1]["rules"]
    assert site.call("DELETE", f"/v1/rules/{site.id('legal')}")[0] == 202
    eventually(lambda: site.listed("r") == [3, 0, 1, 2])


def test_a_list_in_an_experiment_logs_one_impression_and_a_preview_none(site: Site) -> None:
    site.publish(2)
    path, topics = (
        f"{site.reader_path('r')}/recommendations?portal_id={site.portal}",
        site.service.settings.kafka.topics,
    )
    preview, shown = site.call("GET", f"{path}&preview=true")[1], site.call("GET", path)[1]
    group = EXPERIMENT.group_of(site.id("r"))
    assert group
    assert (shown["group"], shown["strategy"]) == (group.name, group.strategy)
    assert shown["recommendation_id"] != preview["recommendation_id"]
    own = {"recommendation_id": "own", "user_id": site.id("r"), "timestamp_ms": now_ms()}
    assert site.call("POST", "/v1/impressions", own)[0] == 202
    logged = [(item["recommendation_id"], item.get("group")) for item in site.topic(topics.impressions)]
    assert logged == [(shown["recommendation_id"], group.name), ("own", None)]
    assert site.topic(topics.recommendations) == []


def test_replies_have_the_shapes_that_the_openapi_document_gives(site: Site) -> None:
    site.publish(2, lambda n: {"title": "A title", "url": f"/story/{n}"})
    site.read("r", 0)
    site.settle()
    paths = site.call("GET", "/openapi.json")[1]["paths"]
    for path in (
        *("/v1/users/{user_id}/recommendations", "/v1/users/{user_id}/history"),
        *("/v1/recommendations", "/v1/trending", "/v1/articles/{article_id}/similar"),
    ):
        name = paths[path]["get"]["responses"]["200"]["content"]["application/json"]["schema"]["$ref"].split("/")[-1]
        reply = site.call("GET", path.format(user_id=site.id("r"), article_id=site.id(0)))[1]
        typed = msgspec.convert(reply, getattr(replies, name, Recommendation))
        assert msgspec.to_builtins(typed) == reply and (typed.items or name == "Similar")


def test_a_taken_port_is_named_before_anything_starts(service: Service, tmp_path: Path) -> None:
    taken = Settings(http=service.settings.http)
    with pytest.raises(UserError, match=f"port {taken.http.port} for HTTP"), running_service(tmp_path, taken, Launch()):
        pass


def test_a_worker_tells_nothing_without_its_token(service: Service) -> None:
    async def ask(endpoint: Endpoint) -> bool:
        with closing(WorkerLine(endpoint, 1)) as line:
            return await line.ask(RulesQuery()) is not None

    endpoint = service.board.all(WorkerStatus)[0].endpoint
    assert endpoint
    assert endpoint.host == "127.0.0.1"
    assert asyncio.run(ask(endpoint))
    assert not asyncio.run(ask(msgspec.structs.replace(endpoint, token="0" * 32)))


def test_a_reader_without_consent_gets_a_list_with_no_ids(site: Site) -> None:
    site.publish(3)
    _, message = site.call("GET", f"/v1/recommendations?article_id={site.id(1)}")
    assert (message["user_id"], message["recommendation_id"], message.get("group")) == (None, None, None)
    assert [item["article_id"] for item in message["items"]] == [site.id(0), site.id(2)]
    topics = site.service.settings.kafka.topics
    assert [site.topic(name) for name in (topics.pageviews, topics.impressions, topics.recommendations)] == [[]] * 3


def test_a_deletion_is_immediate_and_survives_the_loss_of_the_workers(site: Site) -> None:
    site.publish(4)
    site.read("leaver", 0)
    site.read("stayer", 0)
    site.settle()
    # A producer whose clock runs ahead: by Kafka's record times this would follow the deletion.
    kafka = site.service.settings.kafka
    producer = Producer(kafka)
    producer.send(kafka.topics.pageviews, orjson.dumps(site.view("leaver", 1)), timestamp=now_ms() + 3000)
    producer.flush()
    assert site.call("PUT", f"/v1/rules/{site.id('r')}", {"action": "block", "article_id": site.id(3)})[0] == 202
    eventually(lambda: 3 not in site.listed("leaver"))
    assert site.call("DELETE", site.reader_path("leaver")) == (200, {"deleted": True})
    assert (site.history("leaver"), sorted(site.listed("leaver"))) == ([], [0, 1, 2])

    old = {name: pid for name, pid in site.service.folder.read_endpoints()["pids"].items() if name.startswith("worker")}
    for pid in old.values():
        os.kill(pid, signal.SIGTERM)
    eventually(lambda: all(psutil.Process(pid).status() == psutil.STATUS_ZOMBIE for pid in old.values()))
    for folder in site.service.folder.state.glob("*/worker-*"):
        shutil.rmtree(folder)
    site.service.wait_until(lambda board: not site.service.is_ready(board))
    site.service.wait_until(lambda board: site.service.is_ready(board) and board.summary().workers == 2, 0.2)
    assert (site.history("leaver"), site.history("stayer"), sorted(site.listed("stayer"))) == ([], [0], [1, 2])
