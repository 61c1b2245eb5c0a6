"""A data folder that the first release wrote opens whole. It needs that commit, uv, and Python 3.11 to 3.13."""

import json
import os
import subprocess
from pathlib import Path

from confluent_kafka import OFFSET_END, TopicPartition

from replay.newsroom import generate
from replay.publisher import Publisher
from tests.drills.cluster import administer
from tests.running import Running, eventually, nextread
from tests.site import HOUR, Site, now_ms

FIRST_RELEASE = "62034d9"
SETTINGS = {
    "NEXTREAD_TRAINING__EFFORT": "0.2",
    "NEXTREAD_EXPERIMENT__NAME": "spring",
    "NEXTREAD_EXPERIMENT__GROUPS": '[{name = "a", strategy = "fused"}, {name = "b", strategy = "fused"}]',
}


def first_release_in(folder):
    """With the Python and the libraries of its time. Returns the options that run it."""
    folder.mkdir()
    project = Path(__file__).parents[2]
    archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=project, capture_output=True, check=True)
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    uv = os.environ.get("UV", "uv")
    subprocess.run([uv, "sync", "--quiet", "--no-dev", "--no-editable"], cwd=folder, check=True)
    return {"command": [folder / ".venv/bin/nextread"], "env": SETTINGS | {"PYTHONPATH": ""}}


def expire(service, *topics):
    partitions = [
        TopicPartition(topic, n, OFFSET_END) for topic in topics for n in range(1 if "journal" in topic else 8)
    ]
    administer(service.kafka.servers, lambda admin: admin.delete_records(partitions))


def figures(site):
    """The experiment's impressions, clicks and timed clicks, and how many questions the monitor has scored."""
    found = site.call("GET", "/v1/stats")[1].get("figures")
    groups = found["experiment"]["overall"]["groups"] if found else []
    counts = [sum(group[name] for group in groups) for name in ("impressions", "clicks")]
    timed = any(group["measures"]["bounce_rate"]["value"] is not None for group in groups)
    return [*counts, timed, found and found["quality"]["overall"]["questions"]]


def test_the_first_releases_data_folder_opens_whole(tmp_path):
    released = first_release_in(tmp_path / "release")

    def wait_for(condition):
        def status():
            return json.loads(nextread("status", "--data-dir", old.folder, "--json", **released).stdout)

        eventually(lambda: (now := status())["ready"] and now["lag"] == 0 and condition(now), "the first release")

    with Running(tmp_path / "data", **released) as old:
        site, publisher = Site(old), Publisher(old.kafka)
        site.send("articles", site.article("keyed"), "row 17")
        site.call("POST", "/v1/articles", [site.article(name, title=name) for name in ("blocked", "pulled", "kept")])
        site.call("PUT", "/v1/rules/legal", {"action": "block", "article_id": site.id("blocked")})
        site.call("DELETE", f"/v1/articles/{site.id('pulled')}")
        shown = [{"recommendation_id": "list", "user_id": site.id(n), "timestamp_ms": now_ms()} for n in range(7)]
        site.call("POST", "/v1/impressions", shown)
        wait_for(lambda _: site.call("GET", "/v1/rules")[1]["rules"] and figures(site)[0] == 7)
        expire(old, site.topics.journal, site.topics.impressions)  # so that only the monitor's state has them
        # These stay in their topic, so the new intake reads them too.
        site.call("POST", "/v1/impressions", [page | {"recommendation_id": "next"} for page in shown[:2]])
        publisher.send(generate(3, days=1, readers=900).events()[:4400])
        publisher.flush()
        wait_for(lambda status: status["model_version"] == 2)
        nextread("models", "--data-dir", old.folder, "--pin", 1, **released, check=True)
        earlier_ms = now_ms() - HOUR
        site.call("POST", "/v1/pageviews", [site.view(f"early {n}", "x", timestamp_ms=earlier_ms) for n in range(4)])
        wait_for(lambda _: True)  # the clock has left the replay
        clicks = [site.view(n, "kept", recommendation_id="list", timestamp_ms=earlier_ms) for n in range(3)]
        site.call("POST", "/v1/pageviews", [*clicks, left := site.view("leaver", "kept", timestamp_ms=earlier_ms)])
        site.delete("leaver")
        wait_for(lambda status: status["model_version"] == 1 and figures(site)[:2] == [9, 3])
        lists, [*_, questions] = len(old.lists()), figures(site)

    with Running(old.folder, env=SETTINGS) as new:
        upgraded = Site(new)
        upgraded.portal = site.portal
        status = upgraded.status("--wait")
        assert (status["lag"], status["problems"], status["model_version"], len(new.lists())) == (0, [], 1, lists)
        eventually(lambda: figures(upgraded)[3], "the monitor")
        assert figures(upgraded) == [9, 3, False, questions]
        upgraded.send("articles", None, "row 17")
        upgraded.post("pageviews", [left, site.view("later", "x")])
        eventually(lambda: figures(upgraded)[:3] == [9, 3, True], "the end of the visits that the clicks began", 30)
        assert (upgraded.history(0), upgraded.history("leaver")) == (["kept"], [])
        offered = upgraded.get("/v1/recommendations", "limit=100")
        assert (offered["strategy"], offered["model_version"]) == ("fused", 1)
        assert {"kept", "keyed", "blocked", "pulled"}.intersection(upgraded.names(offered)) == {"kept"}
        assert upgraded.call("GET", f"/v1/articles/{site.id('kept')}")[1]["title"] == "kept"
