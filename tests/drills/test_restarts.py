"""What must hold when a service is started again, or a standby takes over."""

import json
import time

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewPartitions

from tests.running import eventually, nextread
from tests.site import FRONT, HOUR, Machine, Site, now_ms, paused, with_topics


def expire_offsets(kafka):
    admin, group = AdminClient(kafka.client_config()), f"{kafka.group}-intake"
    admin.delete_consumer_groups([group])[group].result(30)


def test_nothing_is_sent_again_when_kafka_has_expired_the_offsets(kafka_without_topics, tmp_path):
    with Machine(tmp_path / "data", kafka_without_topics) as service:
        site = Site(service)
        site.post("pageviews", [site.view(n, "a") for n in range(50)])
        problem = eventually(lambda: site.problems().get("empty_lists"), "a report of the empty lists", 10)
        assert "no article is known" in problem and site.status()["empty_lists"] == 50
    expire_offsets(service.kafka)
    with service:
        eventually(site.is_ready, "the restart")
        site.post("pageviews", site.view("later", "a"))
        assert len(site.lists()) == 51


def test_another_journal_and_more_history_partitions_change_no_list(kafka_without_topics, tmp_path):
    kafka = kafka_without_topics
    with Machine(tmp_path / "data", kafka) as service:
        site = Site(service)
        site.post("articles", [site.article(name) for name in "abcd"])
        site.send(site.topics.rules, {"action": "block", "article_id": site.id("d")}, "legal")
        for n in range(8):
            site.post("pageviews", site.view(n, "a"))
    admin, histories = AdminClient(kafka.client_config()), kafka.topics.histories
    admin.create_partitions([NewPartitions(histories, 7)])[histories].result()
    with Machine(tmp_path / "data", with_topics(kafka, journal=f"{kafka.group}-second-journal")) as site.service:
        eventually(site.is_ready, "the restart")
        site.post("pageviews", [site.view(n, "b") for n in range(8)])
        assert [site.names(message) for message in site.lists() if message["article_id"] == site.id("b")] == [["c"]] * 8


def test_lists_from_now_means_the_first_start(kafka_without_topics, tmp_path):
    with Machine(tmp_path / "data", kafka_without_topics, FRONT, "--lists-from", "now") as service:
        site = Site(service)
        site.post("pageviews", site.view("warm-up", "a", timestamp_ms=now_ms() - HOUR))
    site.send(site.topics.pageviews, site.view("backlog", "a"))
    with service:
        service.settle()
        assert [message["user_id"] for message in site.lists()] == [site.id("backlog")]


def test_an_intake_that_was_paused_and_replaced_writes_nothing(kafka_without_topics, tmp_path):
    with Machine(tmp_path / "first", kafka_without_topics) as first:
        site = Site(first)
        with Machine(tmp_path / "standby", kafka_without_topics, ["intake"]):
            site.post("articles", site.article("other"))
            # Their order is held up by a gap in a replay's numbers, so the intake has them and has not written them.
            gap = {"nextread-replay": b"replayed" + (1).to_bytes(8)}
            site.send(site.topics.articles, site.article("pulled"), site.id("pulled"), headers=gap)
            site.send(site.topics.pageviews, site.view("leaver", "other"))
            time.sleep(0.5)
            with paused(old := first.pids()["intake"]):
                eventually(lambda: site.history("leaver"), "the standby to take over")
                site.call("DELETE", f"/v1/articles/{site.id('pulled')}")
                site.delete("leaver")
            eventually(lambda: first.pids()["intake"] != old, "the first intake to give up")
            site.post("pageviews", site.view("later", "x"))
            assert (site.offered(), site.history("leaver"), len(site.lists("leaver"))) == (["other"], [], 1)


def test_the_report_of_an_earlier_experiment_is_kept(kafka_without_topics, tmp_path):
    def run(name, impressions):
        groups = '[{name = "a", strategy = "popular"}, {name = "b", strategy = "follow"}]'
        settings = {"NEXTREAD_EXPERIMENT__NAME": name, "NEXTREAD_EXPERIMENT__GROUPS": groups}
        with Machine(tmp_path / name, kafka_without_topics, ["intake", "monitor"], env=settings) as service:
            producer = Producer({"bootstrap.servers": service.kafka.servers, "log_level": 0})
            for n in range(impressions):
                shown = {"recommendation_id": f"{name} {n}", "user_id": f"r{n}", "timestamp_ms": now_ms(), "group": "a"}
                producer.produce(service.kafka.topics.impressions, json.dumps(shown))
            producer.flush()

            def report():
                found = json.loads(nextread("experiments", "--data-dir", service.folder, "--json").stdout or "{}")
                return found.get("name") == name and shown_in(found) >= impressions and found

            return eventually(report, "the report")

    def shown_in(report):
        return report["overall"]["groups"][0]["impressions"]

    run("spring", 7)
    report = run("autumn", 3)
    earlier = [(kept["report"]["name"], shown_in(kept["report"])) for kept in report["earlier"]]
    assert (shown_in(report), earlier) == (3, [("spring", 7)])
