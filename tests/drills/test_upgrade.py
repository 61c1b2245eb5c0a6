"""A data folder that the first release wrote opens whole. It needs that commit in the clone."""

import json
import subprocess
from pathlib import Path

from confluent_kafka import OFFSET_END, TopicPartition

from tests.drills.cluster import administer
from tests.drills.test_one_machine import QUICK_TRAINING, replay_a_day
from tests.running import Running, eventually, nextread
from tests.site import Site

FIRST_RELEASE = "62034d9"


def test_the_first_releases_data_folder_opens_whole(tmp_path):
    (code := tmp_path / "release").mkdir()
    archive = subprocess.run(
        ["git", "archive", FIRST_RELEASE], cwd=Path(__file__).parents[2], capture_output=True, check=True
    )
    subprocess.run(["tar", "-x"], cwd=code, input=archive.stdout, check=True)
    released = {"PYTHONPATH": str(code)} | QUICK_TRAINING

    def wait_for(condition):
        def status():
            return json.loads(nextread("status", "--data-dir", old.folder, "--json", env=released).stdout)

        eventually(lambda: (now := status())["ready"] and now["lag"] == 0 and condition(now), "the first release")

    with Running(tmp_path / "data", env=released) as old:
        site = Site(old)
        site.send("articles", site.article("keyed"), "row 17")
        site.call("POST", "/v1/articles", [site.article(name, title=name) for name in ("blocked", "pulled", "kept")])
        site.call("PUT", "/v1/rules/legal", {"action": "block", "article_id": site.id("blocked")})
        site.call("DELETE", f"/v1/articles/{site.id('pulled')}")
        wait_for(lambda _: site.call("GET", "/v1/rules")[1]["rules"])
        journal = [TopicPartition(site.topics.journal, 0, OFFSET_END)]
        administer(old.kafka.servers, lambda admin: admin.delete_records(journal))
        replay_a_day(old)
        site.call("POST", "/v1/pageviews", [left := site.view("leaver", "kept"), site.view("stayer", "kept")])
        site.delete("leaver")
        wait_for(lambda status: status["model_version"] == 1)
        lists = len(old.lists())

    with Running(old.folder, env=QUICK_TRAINING) as new:
        upgraded = Site(new)
        upgraded.portal = site.portal
        status = upgraded.status("--wait")
        assert (status["lag"], status["problems"], len(new.lists())) == (0, [], lists)
        assert status["model_version"] >= 1 and (new.folder / "models/1").exists()
        upgraded.send("articles", None, "row 17")
        upgraded.post("pageviews", [left, site.view("later", "x")])
        assert (upgraded.history("stayer"), upgraded.history("leaver")) == (["kept"], [])
        assert {"kept", "keyed", "blocked", "pulled"}.intersection(upgraded.offered(parameters="limit=100")) == {"kept"}
        assert upgraded.call("GET", f"/v1/articles/{site.id('kept')}")[1]["title"] == "kept"
