"""What editors and producers send to one running service, and what it tells them of their mistakes."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewPartitions

from streams.kafka.reading import read_to_end
from tests.running import eventually
from tests.site import DAY, HOUR, Machine, Site, now_ms, own_topics, paused

MAPPING = {"NEXTREAD_INPUT__PAGEVIEW_COLUMNS": '{publisher_id = "company", portal_id = "publisher_id"}'}
STORY = {"title": "Otters return to the river", "teaser": "Three were seen below the weir."}


@pytest.fixture(scope="module")
def service(broker, tmp_path_factory):
    kafka = own_topics(broker, partitions=8)
    with Machine(tmp_path_factory.mktemp("editing") / "data", kafka, env=MAPPING) as running:
        yield running


@pytest.fixture
def site(service):
    return Site(service)


@pytest.mark.parametrize("key", ['"{}"', '{{"article_id":"{}"}}', "row 17 of {}"])
def test_a_null_withdraws_what_was_sent_under_its_key(site, key):
    key = key.format(site.id("k"))
    site.send(site.topics.articles, site.article("k"), key)
    site.service.settle()
    assert site.offered() == ["k"]
    site.send(site.topics.articles, None, key)
    site.service.settle()
    assert site.offered() == []


def test_no_twin_of_a_story_that_was_read_is_offered(site):
    site.post("articles", [site.article("first", **STORY), site.article("second", **STORY), site.article("other")])
    assert site.offered(parameters=f"article_id={site.id('first')}") == ["other"]
    site.post("pageviews", [site.view("r", "second", timestamp_ms=now_ms() - 9), site.view("r", "elsewhere")])
    assert [site.offered("r"), *map(site.names, site.lists("r"))] == [["other"]] * 3


def test_ids_that_share_a_url_take_one_slot(site):
    copies = [
        site.article(f"copy{n}", title="Weather today", url=f"https://news.example/{site.portal}") for n in range(8)
    ]
    site.post("articles", [site.article("a"), site.article("b"), *copies])
    assert sorted(name[:4] for name in site.offered()) == ["a", "b", "copy"]


def test_a_mistyped_id_does_not_look_like_success(site):
    assert site.call("POST", "/v1/articles", site.article("quay"))[0] == 202
    for action in ("block", "pin"):
        path = f"/v1/rules/{site.id(action)}"
        assert site.call("PUT", path, {"action": action, "article_id": site.id("quay")}) == (202, {"accepted": 1})
        assert "no such article" in site.call("PUT", path, {"action": action, "article_id": "qauy"})[1]["warning"]
    assert site.call("DELETE", "/v1/articles/qauy") == (404, {"error": "no such article is known: 'qauy'"})
    assert site.call("DELETE", f"/v1/articles/{site.id('quay')}") == (202, {"accepted": 1})


def test_a_patch_changes_only_what_it_names(site):
    article = site.article("a", published_at_ms=now_ms() + DAY, body="Text", **STORY)
    path = f"/v1/articles/{site.id('a')}"
    assert site.call("POST", "/v1/articles", article)[0] == 202
    del article["teaser"]
    corrected = 200, article | {"title": "Otters are back"}
    assert site.call("PATCH", path, {"title": "Otters are back", "teaser": None}) == site.call("GET", path) == corrected
    for mistake in ({"titel": "x"}, {"article_id": "b"}, {"is_paywalled": "perhaps"}):
        assert site.call("PATCH", path, mistake)[0] == 400
    site.send(site.topics.articles, b"{not json", site.id("a"))
    assert (site.call("GET", path), site.offered()) == (corrected, [])
    site.call("DELETE", path)
    assert (site.call("GET", path)[0], site.call("PATCH", path, {"title": "Back again"})[0]) == (404, 404)


def test_a_patch_that_a_withdrawal_overtakes_does_not_undo_it(site):
    site.post("articles", site.article("a"))
    path = f"/v1/articles/{site.id('a')}"
    position = sum(map(len, read_to_end(site.service.kafka, site.topics.articles)))
    site.call("DELETE", path)
    site.send(
        site.topics.articles, site.article("a"), site.id("a"), headers={"nextread-based-on": position.to_bytes(8)}
    )
    site.service.settle()
    assert (site.call("GET", path)[0], site.offered()) == (404, [])


def test_patches_of_different_fields_at_once_all_hold(site):
    site.post("articles", site.article("a"))
    path, changes = f"/v1/articles/{site.id('a')}", {"title": "T", "teaser": "S", "url": "/u", "category": "c"}
    with ThreadPoolExecutor(4) as editors:
        list(editors.map(lambda change: site.call("PATCH", path, dict([change])), changes.items()))
    assert changes.items() <= site.call("GET", path)[1].items()


def test_the_sites_column_names_are_applied_once(site, tmp_path, monkeypatch):
    for variable, value in MAPPING.items():
        monkeypatch.setenv(variable, value)

    def view(reader):
        return {
            "user_id": site.id(reader),
            "article_id": "a",
            "timestamp_ms": now_ms(),
            "company": "group",
            "publisher_id": "north",
        }

    site.send(site.topics.pageviews, view("kafka"))
    site.post("pageviews", view("http"))
    site.replay(tmp_path, [], [view("replay")])
    histories = [site.call("GET", f"/v1/users/{site.id(way)}/history")[1] for way in ("kafka", "http", "replay")]
    assert [history["portal_id"] for history in histories] == ["north"] * 3


@pytest.mark.parametrize("clock_ms", [-HOUR, 0, 200_000])
def test_a_pageview_from_before_a_deletion_stays_deleted(site, clock_ms):
    site.post("articles", [site.article(name) for name in "ab"])
    site.post("pageviews", view := site.view("leaver", "a", timestamp_ms=now_ms() + clock_ms))
    site.delete("leaver")
    site.send(site.topics.pageviews, view | {"fraction_read": 0.5})
    site.post("pageviews", view | {"fraction_read": 0.9})
    assert (site.history("leaver"), sorted(site.offered("leaver")), len(site.lists())) == ([], ["a", "b"], 1)
    site.post("pageviews", site.view("leaver", "b", timestamp_ms=now_ms() + max(clock_ms, 0)))
    assert site.history("leaver") == ["b"]


def test_added_partitions_are_read_at_once_and_count_in_the_lag(site):
    admin, topic = AdminClient(site.service.kafka.client_config()), site.topics.pageviews
    admin.create_partitions([NewPartitions(topic, 12)])[topic].result()
    eventually(lambda: len(site.producer.list_topics(topic).topics[topic].partitions) == 12, "the new partitions")
    for n in range(20):
        site.send(topic, site.view(n, "a"), partition=n % 12)
    for n in range(20):
        site.delete(n)
    site.service.settle()
    assert (len(site.lists()), [site.history(n) for n in range(20)]) == (20, [[]] * 20)
    with paused(site.service.pids()["intake"]):
        for n in range(50):
            site.send(topic, site.view("r", n), partition=11)
        eventually(lambda: site.call("GET", "/v1/stats")[1]["service"]["lag"] == 50, "the lag to show", 4)


def test_an_open_transaction_holds_back_only_its_own_partition(site):
    site.post("articles", [site.article(name) for name in "ab"])
    stuck = Producer({"bootstrap.servers": site.service.kafka.servers, "transactional.id": site.portal, "log_level": 0})
    stuck.init_transactions()
    stuck.begin_transaction()
    stuck.produce(site.topics.pageviews, json.dumps(site.view("uncommitted", "a")), partition=0)
    stuck.flush()
    try:
        site.send(site.topics.pageviews, site.view("behind", "x"), partition=0)
        site.send(site.topics.pageviews, site.view("beside", "x"), partition=1)
        site.call("DELETE", f"/v1/articles/{site.id('a')}")
        eventually(lambda: site.lists("beside") and site.offered() == ["b"], "the other partitions", 20)
        site.delete("beside")
        assert "partition 0" in eventually(lambda: site.problems().get("open_transaction"), "a report", 30)
    finally:
        stuck.abort_transaction()
    eventually(lambda: site.lists("behind"), "the partition to go on")
    assert site.lists("uncommitted") == []


def test_refused_writes_are_counted_with_their_reasons(site):
    for _ in range(3):
        assert site.call("POST", "/v1/pageviews", [site.view("r", "a", fraction_read="most")])[0] == 400
    reason = "POST /v1/pageviews: fraction_read is not a number"
    eventually(lambda: site.status().get("refused", {}).get(reason) == 3, "the count", 10)
    eventually(
        lambda: f'refused_writes_total{{reason="{reason}"}} 3' in site.call("GET", "/metrics")[1], "the metric", 10
    )
    assert reason in site.problems()["refused_writes"]


def test_a_paused_worker_is_named_and_an_idle_service_has_no_lag(site):
    site.post("pageviews", site.view("r", "a"))
    with paused(site.service.pids()["worker-1"]):
        eventually(lambda: not site.is_ready(), "the outage to show")
        status = site.status()
        assert (status["ready"], status["lag"], status["problems"][0]["cause"]) == (False, 0, "No worker reports")
        site.send(site.topics.pageviews, site.view("r", "b"))
        assert site.status()["lag"] == 1
    site.service.settle()
