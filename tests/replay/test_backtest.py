"""The backtest on the generated newsroom: it learns, it repeats, and it cannot peek."""

import io
import json
from collections import defaultdict

import numpy as np
import pytest
from msgspec.structs import replace

from messages.events import Article, Pageview
from messages.recommendations import encode_lines
from replay.backtest import backtest
from replay.newsroom import generate
from serving.models.versions import ModelFolder
from tests.timeline import with_side_fields
from training.learner import Learner
from training.settings import TrainingSettings

NEWSROOM = generate()
EVENTS = NEWSROOM.events()
SHORT = with_side_fields(EVENTS[:4800])  # two training runs


def run(events, folder, from_ms=0, **settings):
    out = io.BytesIO()
    learner = Learner(TrainingSettings(**settings), "fused", ModelFolder(folder), lambda *_: None)
    return backtest(
        [events], learner, from_ms, [lambda lists: out.write(encode_lines(lists))]
    ).scoreboard.report(), out.getvalue().splitlines()


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return run(EVENTS, tmp_path_factory.mktemp("models"), NEWSROOM.pageviews[16_000].timestamp_ms)


def test_the_ranker_is_far_ahead_of_the_baselines(whole):
    recall = {strategy: figures["all"]["recall"] for strategy, figures in whole[0].items()}
    assert recall["fused"] > max(recall["follow"], recall["popular"]) + 0.08


@pytest.mark.parametrize("strategy", ["mars", "sequence"])
def test_each_text_model_has_learned(whole, strategy):
    # Ten drawn blindly from 80 candidates could find at most an eighth.
    assert whole[0][strategy]["all"]["recall"] > 0.2


def test_the_table_agrees_with_a_slow_count_of_the_lists(whole):
    report, lines = whole
    lists = {
        (m["user_id"], m["timestamp_ms"]): [item["article_id"] for item in m["items"]] for m in map(json.loads, lines)
    }
    earlier, ranks = defaultdict(list), []
    for view in NEWSROOM.pageviews:
        before = earlier[view.user_id]
        is_new = view.article_id not in {read.article_id for read in before}
        if before and is_new and 0 < view.timestamp_ms - before[-1].timestamp_ms <= 1_800_000:
            listed = lists.get((view.user_id, before[-1].timestamp_ms))
            ranks += (
                [] if listed is None else [listed.index(view.article_id) + 1 if view.article_id in listed else np.inf]
            )
        before.append(view)
    figures = report["fused"]["all"]
    assert figures["questions"] == len(ranks)
    assert (figures["recall"], figures["mrr"]) == pytest.approx(
        (np.isfinite(ranks).mean(), np.mean(1 / np.array(ranks))), abs=1e-4
    )


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    lines = run(SHORT, tmp_path_factory.mktemp("models"), effort=0.3)[1]
    assert json.loads(lines[-100])["model_version"] == 2
    return lines


def test_cutting_the_log_and_changing_the_last_depth_and_reading_time_changes_no_list(short, tmp_path):
    end = max(i for i, event in enumerate(SHORT[:-77]) if isinstance(event, Pageview))
    last = replace(SHORT[end], fraction_read=0.0 if SHORT[end].fraction_read else 1.0, engaged_s=800)
    lines = run([*SHORT[:end], last], tmp_path, effort=0.3)[1]
    assert len(short) - 100 < len(lines) < len(short)
    assert lines == short[: len(lines)]


def test_a_later_articles_text_and_tags_change_no_earlier_list(short, tmp_path):
    place = max(i for i, event in enumerate(SHORT[:-100]) if isinstance(event, Article))
    changed = replace(
        SHORT[place], title="Volcano erupts under the town hall", teaser="Lava everywhere.", tags=("lava",)
    )
    lines = run([*SHORT[:place], changed, *SHORT[place + 1 :]], tmp_path, effort=0.3)[1]
    before = sum(isinstance(event, Pageview) for event in SHORT[:place])
    assert json.loads(lines[before - 1])["model_version"] == 2
    assert lines[:before] == short[:before]
    assert lines[before:] != short[before:]


def test_a_log_of_bare_ids_works(tmp_path):
    bare = [
        Article(e.article_id) if isinstance(e, Article) else Pageview(e.user_id, e.article_id, e.timestamp_ms)
        for e in SHORT
    ]
    report, lines = run(bare, tmp_path, NEWSROOM.pageviews[4000].timestamp_ms)
    assert {(message["strategy"], len(message["items"])) for message in map(json.loads, lines[1:])} == {("fused", 10)}
    assert report["fused"]["all"]["recall"] > report["popular"]["all"]["recall"]
    for strategy in ("mars", "sequence"):
        assert report[strategy]["all"] == {"questions": report["fused"]["all"]["questions"], "note": "no text"}


def test_three_questions_are_too_few(tmp_path):
    views = [Pageview(user_id, name, 10**12 + step) for step, name in enumerate("ab") for user_id in "rst"]
    figures = run([Article("a"), Article("b"), *views], tmp_path)[0]["fused"]["all"]
    assert (figures["questions"], figures["recall"], figures["recall_margin"], figures["note"]) == (
        3,
        1,
        None,
        "too few",
    )


def test_because_names_a_read_of_the_same_topic(whole):
    read, pairs = defaultdict(set), []
    for view in NEWSROOM.pageviews:
        read[view.user_id].add(view.article_id)
    for message in map(json.loads, whole[1]):
        named = [item for item in message["items"] if "because" in item]
        assert {item["because"] for item in named} <= read[message["user_id"]]
        pairs += [NEWSROOM.topics[item["because"]] == NEWSROOM.topics[item["article_id"]] for item in named]
    assert len(pairs) > len(whole[1]) and np.mean(pairs) >= 0.95, (len(pairs) / len(whole[1]), np.mean(pairs))
