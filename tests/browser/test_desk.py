"""The editors' desk, and its login."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.pages import MARKUP, log_in
from tests.news_server import NewsServer
from tests.site import FRONT, HOUR, Site, machine_with, now_ms

EDITOR_KEY = "the-editor-key-of-these-tests"
ODD_ID = "a/b\"c'd?e#f %2F" + "x" * 80
TITLES = {"otters": "Otters return", "quay": "North quay closed", "ferry": "A new ferry", ODD_ID: MARKUP}


@pytest.fixture(scope="module")
def site(broker, tmp_path_factory):
    folder, settings = tmp_path_factory.mktemp("desk"), "[placements.box]\nlimit = 2"
    with machine_with(settings, folder, broker, FRONT, NEXTREAD_EDITOR_KEY=EDITOR_KEY) as service:
        site = Site(service)
        articles = [
            {
                "article_id": name,
                "title": title,
                "url": f"https://news.example/{age}",
                "published_at_ms": now_ms() - age * HOUR,
            }
            for age, (name, title) in enumerate(TITLES.items(), 1)
        ]
        articles[-1] |= {"url": " JavaScript:alert(1)", "image_url": '"><img src=x>', "category": MARKUP}
        site.post("articles", articles)
        for reader, article in (("first", "quay"), ("deleted", "quay")):
            site.post("pageviews", {"user_id": reader, "article_id": article})
        assert site.call("DELETE", "/v1/users/deleted")[0] == 200
        yield site


@pytest.fixture
def page(open_page, site):
    site.post("pageviews", {"user_id": ODD_ID, "article_id": "otters"})  # the desk opens with the latest reader
    page = log_in(open_page(site.service.url()), "/desk", EDITOR_KEY)
    expect(offered(page)).to_have_count(3)
    yield page
    for rule in rules(site):
        site.call("DELETE", f"/v1/rules/{rule['rule_id']}")


def rules(site):
    return site.call("GET", "/v1/rules")[1]["rules"]


def offered(page):
    return page.locator("#reader-view ol:has(button) li")


def click(page, part, name):
    page.locator(part).get_by_role("button", name=name).click()


def test_an_editor_finds_blocks_pins_and_boosts_and_undoes(page, site):
    page.get_by_label("Search by headline").fill("QUAY north")
    expect(page.locator("#found li")).to_have_count(1)
    page.locator("#found").get_by_role("button", name="Block: North quay closed").dblclick()
    expect(page.locator("#rules li")).to_contain_text(["Blocked: North quay closed"])
    expect(offered(page)).to_have_count(2)
    expect(page.locator("#found [aria-pressed=true]")).to_have_text("Block")

    click(page, "#reader-view", f"Pin: {MARKUP}")
    expect(offered(page).first).to_contain_text("Pinned by an editor")
    click(page, "#reader-view", "Boost: A new ferry")
    expect(page.locator("#rules li")).to_have_count(3)
    made = {rule["action"]: rule for rule in rules(site)}
    assert (made["pin"]["article_id"], made["boost"]["factor"], made["block"].get("ends_at_ms")) == (ODD_ID, 3, None)
    assert made["pin"]["ends_at_ms"] == pytest.approx(now_ms() + 24 * HOUR, abs=HOUR / 10)
    assert page.locator("main img, main a:not([href^='https://news.example/'])").count() == 0

    click(page, "#rules", "Undo: North quay closed")
    expect(offered(page)).to_have_count(3)
    assert sorted(rule["action"] for rule in rules(site)) == ["boost", "pin"]


def test_a_rule_for_one_placement_shows_only_in_its_preview(page, site):
    page.get_by_label("New rules hold in").select_option("box")
    click(page, "#found", "Block: A new ferry")
    expect(page.locator("#rules")).to_contain_text("in box, until undone")
    expect(offered(page)).to_have_count(3)
    page.select_option("#placement", "box")
    expect(offered(page)).to_have_count(2)
    expect(page.locator("#reader-view")).not_to_contain_text("A new ferry")


def test_rules_from_elsewhere_are_told_in_words(page, site):
    site.call("PUT", "/v1/rules/a", {"action": "block", "tag": MARKUP, "when_reading": {"category": "crime"}})
    site.call("PUT", "/v1/rules/b", {"action": "pin", "article_id": "quay", "ends_at_ms": now_ms() - HOUR})
    expect(page.locator("#rules li")).to_contain_text([f"the tag {MARKUP}in all placements, beside the category crime"])
    expect(page.locator("#ended")).to_contain_text("Pinned to place 1: North quay closed")


def test_it_works_by_keyboard_at_320_px(page, site):
    def tab_to(label):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.id") == label:
                return
        raise AssertionError(f"the keyboard does not reach {label}")

    page.set_viewport_size({"width": 320, "height": 600})
    tab_to("query")
    page.keyboard.type("ferry")
    expect(page.locator("#found li")).to_have_count(1)
    tab_to("Pin: A new ferry")
    page.keyboard.press("Space")
    expect(page.locator("#found [aria-pressed=true]")).to_be_focused()
    expect(page.locator("#rules li")).to_have_count(1)
    expect(page.locator("html")).to_have_js_property("scrollWidth", 320)
    tab_to("Undo: A new ferry")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Rules in force")).to_be_focused()
    assert rules(site) == []


def test_a_slow_service_shows_no_reader_under_anothers_id_and_the_view_refreshes(page, site):
    view, held = page.locator("#reader-view"), []
    expect(page.locator("#reader")).to_have_value(ODD_ID)
    assert page.locator("#readers option").evaluate_all("all => all.map(one => one.value)") == [ODD_ID, "first"]
    page.route("**/v1/users/slow/**", lambda route: held.append(route))
    for reader, shown in (("slow", "Loading…"), ("first", re.compile("first would get.*1 in all.*North quay"))):
        page.fill("#reader", reader)
        page.keyboard.press("Enter")
        expect(view).to_have_text(shown)
    with page.expect_response("**/v1/users/slow/history"):
        for route in held:
            route.continue_()
    page.wait_for_timeout(200)
    assert "first would get" in view.inner_text()
    site.post("pageviews", {"user_id": "first", "article_id": "ferry"})
    expect(view).to_contain_text("2 in all")
    page.get_by_role("button", name="Random reader").click()
    expect(view).to_contain_text(re.compile("(first|x) would get"))


def test_a_login_needs_the_right_key_and_a_logout_ends_it(open_page, site):
    page = open_page(site.service.url())
    page.goto("/desk")
    page.get_by_label("Key").fill("not-the-key-øf-this-service")
    page.keyboard.press("Enter")
    expect(page.locator("#login-error")).to_have_text("unknown key")
    expect(page.locator("main")).to_be_hidden()
    [session] = log_in(page, "/", EDITOR_KEY).evaluate("Object.values(localStorage)")
    assert EDITOR_KEY not in session and page.context.cookies() == []
    assert site.call("GET", "/v1/rules", None, {"X-API-Key": session})[0] == 200
    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_label("Key")).to_be_visible()
    assert site.call("GET", "/v1/rules", None, {"X-API-Key": session})[0] == 401


def test_another_origin_can_change_nothing_through_an_editors_login(page, site):
    with NewsServer() as other:
        other.pages["/"] = f'<iframe src="{site.service.url()}/desk"></iframe>'
        stranger = page.context.new_page()
        stranger.goto(other.origin)
        outcomes = stranger.evaluate(
            """async api => {
                const ask = (path, options) => fetch(api + path, {credentials: "include", ...options}).then(
                    reply => reply.status, () => "refused");
                const article = JSON.stringify({article_id: "quay", title: "Defaced"});
                return [
                    await ask("/v1/rules/x", {method: "PUT", body: '{"action": "block", "article_id": "quay"}'}),
                    await ask("/v1/articles/quay", {method: "DELETE"}),
                    await ask("/v1/articles", {method: "POST", body: article, mode: "no-cors"}),
                    await ask("/v1/stats"),
                ];
            }""",
            site.service.url(),
        )
        assert outcomes == ["refused", "refused", 0, "refused"]
        assert stranger.frames[1].locator("#query").count() == 0
    assert rules(site) == [] and site.call("GET", "/v1/articles/quay")[1]["title"] == TITLES["quay"]
