"""The feeds role of a running service, beside editors."""

import pytest

from messages.events import Withdrawal
from streams.feeds.ledger import Ledger
from streams.kafka.article_index import ArticleIndex
from streams.kafka.clients import Producer
from tests.news_server import NewsServer, rss
from tests.running import eventually, messages_of, nextread
from tests.site import DAY, Site, machine_with, now_ms


@pytest.fixture(scope="module")
def server():
    with NewsServer() as server:
        server.pages = {"/rss.xml": rss(), "/south.xml": rss()}
        yield server


@pytest.fixture(scope="module")
def site(server, broker, tmp_path_factory):
    feeds = f'"{server.origin}/rss.xml?key=secret", {{url = "{server.origin}/south.xml", portal_id = "south"}}'
    settings, roles = f"[site]\nfeeds = [{feeds}]\npoll_every_s = 1", ("intake", "feeds", "web")
    with machine_with(settings, tmp_path_factory.mktemp("feeds"), broker, roles) as service:
        site = Site(service, is_whole=False)
        eventually(lambda: any(feed.read_ms for feed in service.summary().feeds), "the first poll")
        yield site


def item(name, title, **more):
    return {"guid": name, "link": f"https://news.example/{name}", "title": title} | more


def publish(server, *items, path="/rss.xml"):
    """And waits for the poll after the one that takes it, which finds it unchanged."""
    server.pages[path] = rss(*items)
    server.answered.clear()

    def is_taken():
        statuses = [status for asked, status in server.answered if asked.startswith(path)]
        return 200 in statuses and statuses[-1] == 304

    eventually(is_taken, "two polls", 60)


def article(site, name):
    status, reply = site.call("GET", f"/v1/articles/{name}")
    return reply if status == 200 else status


def test_polling_undoes_no_withdrawal_and_no_edit_even_after_a_restart(site, server):
    publish(server, *(item(name, "First", description="First") for name in ("edited", "pulled", "plain")))
    assert site.call("PATCH", "/v1/articles/edited", {"title": "By an editor"})[0] == 200
    assert site.call("DELETE", "/v1/articles/pulled")[0] == 202
    site.service.kill("feeds")
    second = [item(name, "Second", description="Second") for name in ("edited", "pulled", "plain")]
    publish(server, *second, item("pulled", "Again", guid="under-another-id"))
    assert [article(site, name)["title"] for name in ("edited", "plain")] == ["By an editor", "Second"]
    assert article(site, "edited")["teaser"] == "Second"
    assert article(site, "pulled") == article(site, "under-another-id") == 404

    compacted, kafka = ArticleIndex(), site.service.kafka
    for name in ("pulled", "plain"):  # the second as if it were withdrawn while the role was down
        compacted.put(Withdrawal(name), 0)
    Ledger(kafka, Producer(kafka)).keep_withdrawn_urls(compacted)
    assert all(compacted.at(f"https://news.example/{name}").is_withdrawn for name in ("pulled", "plain"))


def test_what_the_site_sends_itself_gets_no_twin(site, server):
    own = {"article_id": "cms-1", "title": "From the CMS", "url": "https://news.example/own"}
    site.call("POST", "/v1/articles", own)
    publish(server, item("own", "From the feed"), item("new", "New"), path="/south.xml")
    assert (article(site, "cms-1"), article(site, "own"), article(site, "new")["portal_id"]) == (own, 404, "south")


def test_only_changes_are_written_and_old_claims_leave(site, server):
    kafka, items = site.service.kafka, [item(f"bulk-{n}", "Bulk") for n in range(20)]
    publish(server, *items)
    before = site.service.summary().lag  # there is no worker, so this counts all that was sent
    publish(server, *items[1:], item("bulk-0", "Corrected"))
    assert site.service.summary().lag == before + 1

    ledger = Ledger(kafka, producer := Producer(kafka))
    ledger.expire({"bulk-1"}, now_ms() + 31 * DAY)
    producer.flush()
    reread = Ledger(kafka, producer)
    assert [reread.claims(name).is_from_a_feed for name in ("bulk-1", "bulk-2")] == [True, False]
    assert messages_of(kafka, kafka.topics.dead_letters) == []


def test_a_broken_feed_shows_in_status_until_it_is_mended(site, server):
    server.pages["/rss.xml"] = "<html>Down for maintenance"
    eventually(lambda: "feed_broken" in site.problems(), "the problem", 60)
    printed = nextread("status", "--data-dir", site.service.folder).stdout
    assert "/rss.xml is a web page, not a feed" in printed and "/south.xml: " in printed and "secret" not in printed
    publish(server, item("mended", "Mended"))
    eventually(lambda: "feed_broken" not in site.problems(), "the problem to end", 60)
