"""The overview of one real service, in headless Chromium: first empty, then with a small site's traffic."""

import json
import re
import time
from pathlib import Path

import pytest
import typer
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families
from typer.testing import CliRunner

from messages.experiments import ExperimentSettings, Group
from messages.topics import Topics
from nextread.cli.experiments import experiments
from nextread.service import Launch, running_service
from nextread.settings import ServiceSettings, Settings
from nextread.web.dashboard.prometheus import exposition
from nextread.web.dashboard.stats import ModelVersion, read_stats
from serving.models.versions import ModelFolder
from streams.kafka.clients import KafkaSettings, Producer
from tests.browser.pages import MARKUP, tile
from tests.site import now_ms

ODD_ID = "a/b\"c'd?e#f %2F"
READERS = [ODD_ID, *(f"u{number}" for number in range(199))]
EXPERIMENT = ExperimentSettings(MARKUP, (Group("old", "popular"), Group("<b>new</b>", "follow")))


@pytest.fixture(scope="module")
def service(broker, tmp_path_factory):
    topics = Topics(**{field: f"dashboard-{field}" for field in Topics.__struct_fields__})
    settings = Settings(
        # Without the trainer there is no model, so nothing calls this Milvus.
        service=ServiceSettings(milvus=str(tmp_path_factory.mktemp("milvus") / "unused.db")),
        kafka=KafkaSettings(servers=broker, group="dashboard", partitions=2, topics=topics),
        experiment=EXPERIMENT,
    )
    launch = Launch(["intake", "worker", "monitor", "web"])
    with running_service(tmp_path_factory.mktemp("dashboard"), settings, launch) as running:
        running.wait_until(lambda board: running.is_ready(board) and board.figures_json, 0.2)
        yield running


@pytest.fixture
def page(open_page, service):
    return open_page(service.http)


@pytest.fixture(scope="module")
def busy(service, browser):
    """Every reader reads a, then b. All of the new group get there by a click, and a quarter or so of the old."""
    api, groups = browser.new_context(base_url=service.http).request, {"old": [0, 0], "<b>new</b>": [0, 0]}
    articles = [{"article_id": name, "title": f"{name} {MARKUP}", "url": "javascript:alert(1)"} for name in "abc"]
    assert api.post("/v1/articles", data=articles).ok
    service.wait_until(lambda board: board.summary().lag == 0)
    views, shown, start_ms = [], [], now_ms() - len(READERS) * 60_000
    for number, reader in enumerate(READERS):
        group, at_ms = EXPERIMENT.group_of(reader).name, start_ms + number * 60_000
        clicks = group != "old" or number % 4 == 0
        groups[group][0] += 1
        groups[group][1] += clicks
        both = {"user_id": reader, "timestamp_ms": at_ms}
        shown.append(both | {"recommendation_id": "list", "portal_id": MARKUP if number else "lone"})
        second = {"article_id": "b", "timestamp_ms": at_ms + 1000, "recommendation_id": "list" if clicks else None}
        views += [both | {"article_id": "a"}, both | second]
    assert api.post("/v1/impressions", data=shown).ok
    for part in (slice(2), slice(2, None)):  # the first reader is first, whichever partition is read first
        assert api.post("/v1/pageviews", data=views[part]).ok
        service.wait_until(lambda board: board.summary().lag == 0)
    producer = Producer(service.settings.kafka)
    producer.send(service.settings.kafka.topics.pageviews, json.dumps(views[0] | {"timestamp_ms": MARKUP}).encode())
    producer.flush()
    for _ in range(300):
        stats = api.get("/v1/stats").json()["figures"]
        if stats["latest_dead_letters"] and sum(stats["traffic"]["latency_counts"]) == len(views):
            service.board.refresh()
            return groups
        time.sleep(0.2)
    raise AssertionError(stats)


def test_it_says_what_to_do_with_an_empty_service_and_when_it_stops_answering(page):
    response = page.goto("/")
    assert "script-src 'self';" in response.headers["content-security-policy"]
    expect(page.locator("#state")).to_have_text("Needs attention")
    expect(page.locator("#first-steps")).to_be_visible()
    expect(page.locator("#snippet")).to_contain_text("/public/widget.js")
    expect(page.locator("#first-steps").get_by_role("link", name="/docs")).to_have_attribute("href", "docs")
    expect(page.locator("#recall")).to_contain_text("No reader has gone on")
    expect(page.locator("#experiment")).to_contain_text("No impressions yet")
    expect(page.locator("#trending")).to_contain_text("Nothing is being read")
    expect(page.locator("#warnings")).to_contain_text("The trainer does not report")
    assert not re.search("NaN|undefined|null", page.inner_text("body"))
    assert page.request.get("/dashboard/..%2Fpages.py").status == 404

    page.context.set_offline(True)
    expect(page.locator("#warnings")).to_contain_text("These figures are not current")


def test_a_busy_service_shows_its_figures_and_markup_stays_text(page, busy):
    page.goto("/")
    expect(tile(page, "Recall@10")).to_have_text("100.0%popular: 99.5%")  # no one had read b before the first reader
    expect(page.locator("#recall .legendtext")).to_have_text(["served", "popular"])
    expect(page.locator("#latency .legendtext")).to_have_text(["p50", "p95", "p99"])
    expect(page.locator("#trending")).to_contain_text(f"a {MARKUP}")
    expect(page.locator("#experiment-name")).to_have_text(MARKUP)
    expect(page.locator("#experiment tbody tr").last).to_contain_text(re.compile("<b>new</b>.*points, better"))
    expect(page.locator("#refusals pre")).to_contain_text(f'"timestamp_ms": "{MARKUP}"')
    expect(page.locator("#first-steps")).to_be_hidden()
    page.select_option("#part", "Portal lone")
    assert sorted(page.locator("#experiment td:nth-child(2)").all_inner_texts()) == ["0", "1"]

    assert page.locator("main img, main b, main a[href^=javascript]").count() == 0

    page.set_viewport_size({"width": 320, "height": 700})
    expect(page.locator("html")).to_have_js_property("scrollWidth", 320)


def samples(text):
    families = text_string_to_metric_families(text)
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def test_prometheus_gets_the_same_figures(page, busy):
    found = samples(page.request.get("/metrics").text())
    assert (found["nextread_recall", "served"], found["nextread_recall", "popular"]) == (1, 0.995)
    assert found["nextread_list_latency_seconds_bucket", "+Inf"] == 2 * len(READERS)
    assert found["nextread_experiment_clicks_total", "old"] == busy["old"][1]
    assert found["nextread_dead_letters_total",] == 1
    assert found["nextread_sampled_lists_total",] > found["nextread_sampled_fallbacks_total",] == 0


def test_the_alert_rules_name_only_metrics_that_exist(service, busy, tmp_path):
    stats = read_stats(service.board, ModelFolder(tmp_path))
    stats.service.model_version, stats.embedder_backlog = 3, 0
    stats.announced_version, stats.service.refused = 3, {"reason": 1}
    stats.models = [ModelVersion(3, stats.figures.event_ms - 90_000, 0.4, 0.3, ranks=True, pinned=False)]
    found = samples(exposition(stats).decode())
    rules = (Path(__file__).parents[2] / "deploy/alerts.yml").read_text()
    assert set(re.findall(r"nextread_\w+", rules)) <= {name for name, *_ in found}
    assert found["nextread_model_age_seconds",] == 90


def test_the_command_and_the_api_give_the_same_report(page, service, busy):
    app = typer.Typer()
    app.command()(experiments)
    options = ["--data-dir", str(service.folder.path)]
    report = page.request.get("/v1/experiments").json()
    assert {row["group"]: [row["impressions"], row["clicks"]] for row in report["overall"]["groups"]} == busy
    assert json.loads(CliRunner().invoke(app, [*options, "--json"]).stdout) == report
    gain = 100 - 100 * busy["old"][1] / busy["old"][0]
    assert f"*+{gain:.2f} ±" in CliRunner().invoke(app, options).stdout
