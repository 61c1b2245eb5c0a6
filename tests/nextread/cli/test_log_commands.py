import json

import confluent_kafka
import platformdirs
import pytest
import typer
from typer.testing import CliRunner

from messages.errors import UserError
from nextread.cli import replay as replay_command
from nextread.cli.inspect import inspect
from replay import paced

ROWS = "u;a;04.03.2024 11:00\nu;;04.03.2024 11:01\nv;a;never\nv;b;04.03.2024 12:00\n"


@pytest.fixture
def log_options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.csv").write_text("Visitor;article_id;timestamp\n" + ROWS)
    (tmp_path / "a.jsonl").write_text('{"article_id": "a", "title": "One", "editor": "desk"}')
    files = ["--pageviews", "p.csv", "--articles", "a.jsonl"]
    return [*files, "--pageview-column", "user_id=visitor", "--timezone", "Europe/Berlin"]


def run(command, *arguments):
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_inspect_says_what_it_understood_and_what_it_would_skip(log_options):
    report = run(inspect, *log_options).stdout
    for line in (
        "Pageviews: 2 accepted of 4 rows in 1 file",
        "columns: user_id (from Visitor), article_id, timestamp",
        "1 skipped: no article (a front page)",
        "p.csv: Visitor=v, article_id=a, timestamp=never",
        "not used: editor",
        "Period: 2024-03-04T10:00:00Z to 2024-03-04T11:00:00Z",
        "Readers: 2",
        "1 of them are in no article file",
    ):
        assert line in report


@pytest.mark.parametrize(
    ("wrong", "cause"), [(["--speed", "0"], "--speed takes"), (["--article-column", "title"], "FIELD=COLUMN")]
)
def test_a_wrong_option_is_named(log_options, wrong, cause):
    with pytest.raises(UserError, match=cause):
        run(replay_command.replay, *log_options, *wrong)


def test_an_interrupted_replay_resumes_and_ends_with_the_counts_of_inspect(log_options, kafka, tmp_path, monkeypatch):
    def interrupt(seconds):
        raise KeyboardInterrupt

    monkeypatch.setattr(replay_command, "kafka_settings", lambda data_dir, servers: kafka)
    monkeypatch.setattr(platformdirs, "user_state_path", lambda name: tmp_path / "state")
    with monkeypatch.context() as impatient:
        impatient.setattr(paced.time, "sleep", interrupt)
        stopped = run(replay_command.replay, *log_options, "--speed", "1")
    assert stopped.exit_code != 0
    assert "Stopped after 2 of 3 events" in stopped.stderr

    result = json.loads(run(replay_command.replay, *log_options, "--resume", "--json").stdout)
    assert (result["resumed_at"], result["published"]) == (2, 1)
    assert result["log"] == json.loads(run(inspect, *log_options, "--json").stdout)
    consumer = confluent_kafka.Consumer(kafka.client_config() | {"group.id": kafka.group})
    partitions = [confluent_kafka.TopicPartition(kafka.topics.pageviews, n) for n in range(kafka.partitions)]
    assert sum(consumer.get_watermark_offsets(partition, 10)[1] for partition in partitions) == 2
    consumer.close()
