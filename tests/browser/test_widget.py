"""The widget as docs/widget.md sets it up, in Chromium and in Firefox."""

import threading
import time

import pytest
from selenium.webdriver import ActionChains, Keys

from nextread.local.ports import free_port
from tests.browser.pages import MARKUP
from tests.browser.readers import Reader, article_page
from tests.docs import examples
from tests.news_server import NewsServer, rss
from tests.running import eventually, messages_of
from tests.site import FRONT, Site, machine_with, paused

NAMES = [f"story-{number}" for number in range(8)]
TITLE = "A headline that is long enough to take several lines on a telephone, about"
ROLES = *FRONT, "monitor", "feeds"


@pytest.fixture(scope="module")
def server():
    with NewsServer() as server:
        items = ({"guid": name, "title": f"{TITLE} {name}", "link": f"/{name}?utm_source=rss"} for name in NAMES)
        server.pages |= {"/rss.xml": rss(*items), "/blank": "<title>Blank</title>"}
        yield server


def site_from_the_guide(server, broker, folder, more=""):
    settings = examples("widget.md", "toml")[0].replace("https://news.example", server.origin)
    with machine_with(settings + more, folder, broker, ROLES) as service:
        site = Site(service)
        eventually(lambda: any(feed.entries for feed in service.summary().feeds), "the feed", 60)
        service.settle()
        assert site.call("GET", f"/v1/articles/{NAMES[0]}")[0] == 200
        site.lines = examples("widget.md", "html")[0].replace("https://reads.news.example", service.url())
        yield site


@pytest.fixture(scope="module")
def site(server, broker, tmp_path_factory):
    yield from site_from_the_guide(server, broker, tmp_path_factory.mktemp("widget"))


@pytest.fixture(scope="module")
def site_with_its_own_lists(server, broker, tmp_path_factory):
    experiment = '[experiment]\ngroups = [{name = "site", strategy = "existing"}]'
    yield from site_from_the_guide(server, broker, tmp_path_factory.mktemp("existing"), experiment)


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def returning_reader(request):
    reader = Reader(request.param)
    with reader.driver:
        yield reader


@pytest.fixture
def reader(returning_reader, server):
    returning_reader.driver.get(f"{server.origin}/blank")
    returning_reader.js("localStorage.clear()")
    yield returning_reader
    assert returning_reader.js("window.trouble ?? []") == []


@pytest.fixture
def visit(reader, server):
    def visit(lines, height=60):
        server.pages |= {f"/{name}": article_page(name, lines, height) for name in NAMES}
        reader.driver.get(f"{server.origin}/{NAMES[0]}?campaign={time.time()}")

    return visit


def sent(site, kind, user_id=None):
    messages = messages_of(site.service.kafka, getattr(site.topics, kind))
    return [message for message in messages if user_id in (None, message["user_id"])]


def clicks(site):
    report = site.call("GET", "/v1/experiments")[1]
    return sum(group["clicks"] for group in report.get("overall", {"groups": []})["groups"])


def test_the_guide_gives_a_widget_whose_click_shows_in_the_report(site, reader, visit):
    before = clicks(site)
    visit(site.lines)
    links = reader.links()
    assert len(links) == 5 and not any(link.text.endswith(NAMES[0]) for link in links)
    assert reader.js("getComputedStyle(arguments[0]).color", links[0]) == "rgb(1, 2, 3)"
    chosen = links[1].text.removeprefix(f"{TITLE} ")
    links[1].click()
    eventually(lambda: clicks(site) == before + 1, "the click", 60)
    history = site.call("GET", f"/v1/users/{reader.user_id()}/history")[1]
    assert [read["article_id"] for read in history["items"]] == [chosen, NAMES[0]]


def test_an_impression_waits_until_the_list_is_seen_and_leaving_reports_depth_and_time(site, reader, visit, server):
    visit(site.lines, height=6000)
    reader.links()
    user_id = reader.user_id()
    eventually(lambda: sent(site, "pageviews", user_id), "the pageview", 30)
    time.sleep(2.5)
    assert sent(site, "impressions", user_id) == []
    reader.driver.get(f"{server.origin}/blank")
    [first, update] = eventually(lambda: (views := sent(site, "pageviews", user_id))[1:] and views, "the update", 30)
    assert first["timestamp_ms"] == update["timestamp_ms"] and update["engaged_s"] >= 1
    assert 0.08 < update["fraction_read"] < 0.16

    visit(site.lines, height=6000)
    reader.js("arguments[0].scrollIntoView()", reader.links()[0])
    [shown] = eventually(lambda: sent(site, "impressions", user_id), "the impression", 30)
    assert shown["article_ids"] == [link.text.removeprefix(f"{TITLE} ") for link in reader.links()]


def test_without_consent_there_is_a_list_and_nothing_is_stored(site, reader, visit):
    before = [len(sent(site, kind)) for kind in ("pageviews", "impressions")]
    visit(site.lines.replace(' data-consent="yes"', ""))
    reader.links()[0].click()
    reader.wait_for(f"document.title !== '{NAMES[0]}'")
    assert len(reader.links()) == 5
    time.sleep(1.5)
    assert reader.js("[localStorage.length, sessionStorage.length, document.cookie]") == [0, 0, ""]
    assert [len(sent(site, kind)) for kind in ("pageviews", "impressions")] == before

    reader.js(examples("widget.md", "js")[0])
    eventually(lambda: sent(site, "pageviews", reader.user_id()), "the pageview", 30)
    reader.set_consent("no")
    assert reader.js("localStorage.length") == 0


def test_no_and_at_once_yes_makes_a_new_reader(site, reader, visit):
    visit(site.lines)
    before = reader.user_id()
    reader.js("['no', 'yes'].map((answer) => document.querySelector('script[async]').dataset.consent = answer)")
    assert reader.user_id() != before
    eventually(lambda: sent(site, "pageviews", reader.user_id()), "the new reader's pageview", 30)


def test_a_token_that_the_service_does_not_know_is_replaced(site, reader, visit):
    reader.js("""localStorage.nextread = '{"user_id": "old", "token": "of another service"}'""")
    visit(site.lines)
    reader.links()
    eventually(lambda: sent(site, "pageviews", reader.user_id()), "the pageview", 30)
    assert reader.user_id().startswith("web-")


def test_a_new_canonical_url_is_a_new_pageview(site, reader, visit):
    visit(site.lines)
    reader.links()
    reader.js("document.querySelector('link').href = arguments[0]", f"/{NAMES[1]}")
    eventually(lambda: NAMES[1] in [v["article_id"] for v in sent(site, "pageviews", reader.user_id())], "it", 30)


@pytest.mark.parametrize("width", [320, 900])
def test_nothing_moves_or_overflows_and_the_keyboard_reaches_it_all(site, reader, visit, server, width):
    visit(site.lines)
    server.pages["/frame"] = (
        f'<iframe src="/{NAMES[0]}" width="{width}" height="700"></iframe>'  # no window is so narrow
    )
    reader.driver.get(f"{server.origin}/frame")
    reader.driver.switch_to.frame(0)
    links = reader.links()
    assert reader.js("document.querySelector('footer').offsetTop - footerTop") == 0
    assert reader.js("document.documentElement.scrollWidth") <= width
    reader.js("arguments[0].focus()", links[0])
    ActionChains(reader.driver).send_keys(Keys.TAB * len(links), Keys.ENTER).perform()
    assert "This browser keeps a random id" in reader.wait_for("document.querySelector('details[open]')?.innerText")
    reader.js("arguments[0].focus()", links[0])
    ActionChains(reader.driver).send_keys(Keys.ENTER).perform()
    reader.wait_for(f"document.title !== '{NAMES[0]}'")


def test_hostile_titles_pictures_and_links_stay_inert(site, reader, visit, server):
    breakout = f'{server.origin}/" onerror="trouble.push(1)" onfocus="trouble.push(2)'
    hostile = [
        {"title": MARKUP, "url": "/a", "image_url": "javascript:trouble.push(3)"},
        {"title": "Quotes", "url": breakout, "image_url": breakout},
        {"title": "Script", "url": " java\tscript:trouble.push(4)"},
        {"title": "Data", "url": "data:text/html,<script>alert(1)</script>"},
    ]
    site.post("articles", [{"article_id": f"hostile-{n}"} | fields for n, fields in enumerate(hostile)])
    visit(site.lines.replace("<nextread-list", '<nextread-list limit="20"'), height=2000)
    titles = {link.get_property("textContent") for link in reader.links()}
    assert {title for title in titles if not title.startswith(TITLE)} == {MARKUP, "Quotes"}
    reader.js("document.querySelectorAll('nextread-list a').forEach((link) => link.focus())")
    addresses = reader.js("[...document.querySelectorAll('nextread-list :is(a, img)')].map((it) => it.href ?? it.src)")
    assert all(address.startswith(server.origin) for address in addresses) and len(addresses) == len(titles) + 1
    assert reader.js("document.querySelectorAll('[onerror], [onfocus]').length") == 0
    for number in range(len(hostile)):
        site.call("DELETE", f"/v1/articles/hostile-{number}")
    site.service.settle()


def with_own_box(lines):
    return lines.replace("></nextread-list>", f'><a href="/{NAMES[3]}">Our own choice</a></nextread-list>')


def test_while_the_service_is_down_or_hangs_the_page_is_unharmed(site, reader, visit, server):
    released = threading.Event()
    server.pages["/public/widget.js"] = lambda request: released.wait(60)
    for address in (f"http://127.0.0.1:{free_port()}", server.origin):
        visit(with_own_box(site.lines).replace(site.service.url(), address))
        assert [link.text for link in reader.links()] == ["Our own choice"] and reader.js("footerTop")
    released.set()

    with paused(site.service.pids()["worker-1"]):
        visit(with_own_box(site.lines))
        reader.wait_for("customElements.get('nextread-list') && performance.now() > 6000")  # past its time-out
        assert [link.text for link in reader.links()] == ["Our own choice"] and reader.js("trouble") == []
    site.service.settle()


def test_the_sites_own_box_counts_for_the_existing_group(site_with_its_own_lists, reader, visit):
    before = clicks(site := site_with_its_own_lists)
    visit(with_own_box(site.lines))
    [shown] = eventually(lambda: sent(site, "impressions", reader.user_id()), "the impression", 30)
    [link] = reader.links()
    assert (shown["group"], link.text) == ("site", "Our own choice")
    link.click()
    eventually(lambda: clicks(site) == before + 1, "the click", 60)
