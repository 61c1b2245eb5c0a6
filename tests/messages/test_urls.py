import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from messages.urls import Page, page_at, without_campaigns


@pytest.mark.parametrize(
    "url",
    [
        "https://news.example/Städte/otters",
        " http://WWW.News.example:80/St%C3%A4dte/otters/#comments ",
        "//news.example/Sta\u0308dte/otters?utm_source=rss&fbclid=1&wt_mc=a",
    ],
)
def test_spellings_of_one_page(url):
    assert page_at(url) == Page("news.example", "/Städte/otters", "")


def test_what_tells_pages_apart_is_kept():
    assert page_at("https://news.example:8443/?p=7&lang=da&utm_x=1") == Page("news.example:8443", "", "lang=da&p=7")
    assert page_at("/otters") == Page("", "/otters", "")
    assert page_at("/%E4") != page_at("/%F6")  # not UTF-8


def test_a_link_loses_only_its_campaign():
    assert (
        without_campaigns("https://News.example/a/?utm_x=1&q=%E4+b&at_medium=2#c")
        == "https://News.example/a/?q=%E4+b#c"
    )


@pytest.mark.parametrize("url", [None, "", "n/a", "#", "https://news.example/", "javascript:go('/a')", "http://[/a"])
def test_what_is_no_articles_address(url):
    assert page_at(url) is None


@seed(1)
@settings(database=None, deadline=None)
@given(st.text(), st.from_regex(r"(/[a-z%0-9.]{1,6}){1,3}", fullmatch=True))
def test_any_text_is_taken_and_a_campaign_changes_no_page(text, path):
    assert page_at(f"https://{text}") is None or any(page_at(f"https://{text}"))
    assert page_at(f"https://a.example{path}/?utm_term=x#{text}") == page_at(f"http://a.example{path}")
