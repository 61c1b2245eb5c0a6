"""Feeds as sites write them, through `--articles`."""

import gzip

import pytest

from messages.errors import UserError
from messages.events import Article
from messages.parsing.settings import InputSettings
from replay.log import open_log
from tests.news_server import rss

TEN_O_CLOCK_MS = 1_709_546_400_000
RSS = """<?xml version="1.0" encoding="ENCODING"?>
<rss version="2.0" xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:media="http://search.yahoo.com/mrss/"><channel>
<link>https://news.example/</link>
<item>
  <guid>204</guid><title>TITLE</title><link>/otters?utm_source=rss</link>
  <description><![CDATA[<p>They are <b>back</b> &amp; well.</p><script>x()</script>]]></description>
  <dc:creator>The&#160;river  desk</dc:creator><category>Nature</category><category>Rivers, lakes</category>
  <media:content url="https://news.example/film.mp4" type="video/mp4"/>
  <enclosure url="https://news.example/otters.jpg" type="image/jpeg" length="1"/>
  <pubDate>Mon, 04 Mar 2024 11:00:00 CET</pubDate>
</item></channel></rss>"""
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom"><entry>
  <id>tag:news.example,2024:204</id><title>1 &lt; 2 &lt;b&gt;</title><author><name>The river desk</name></author>
  <link rel="replies" href="https://news.example/c"/><link href="https://news.example/otters"/>
  <category term="n" label="Nature"/><updated>2024-03-05T00:00:00Z</updated>
  <published>2024-03-04T12:00:00+02:00</published>
  <content type="html">&lt;img src="t.gif" width="1"&gt;&lt;img src="otters.jpg"&gt;Back.</content>
</entry></feed>"""
SITEMAP = """<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9" xmlns:i="urn:images" xmlns:n="urn:news">
<url><loc>https://news.example/about</loc></url>
<url><loc> https://news.example/otters </loc><i:image><i:loc>https://news.example/otters.jpg</i:loc></i:image><n:news>
  <n:publication><n:name>The paper</n:name></n:publication><n:title>Otters</n:title>
  <n:publication_date>2024-03-04T10:00Z</n:publication_date><n:keywords>Nature, Rivers</n:keywords></n:news></url>
</urlset>"""
OTTERS = {
    "url": "https://news.example/otters",
    "image_url": "https://news.example/otters.jpg",
    "category": "Nature",
    "published_at_ms": TEN_O_CLOCK_MS,
}


@pytest.fixture
def read(tmp_path):
    def read(contents, name="feed.xml"):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        with open_log([], [str(tmp_path / name)], InputSettings()) as log:
            return list(log.articles())

    return read


@pytest.mark.parametrize(
    ("declared", "written", "title"),
    [
        ("utf-8", "utf-8-sig", "Oddere på å"),
        ("utf-16", "utf-16", "水獭"),
        ("windows-1251", "cp1251", "Выдры"),
        ("ISO-8859-1", "cp1252", "“Otter” für 5 €"),
        ("Shift_JIS", "cp932", "カワウソ①"),
        ("gb2312", "gb18030", "水獭𠀀"),
    ],
)
def test_rss_in_its_own_encoding(read, declared, written, title):
    assert read(RSS.replace("ENCODING", declared).replace("TITLE", title).encode(written)) == [
        Article(
            "204",
            title,
            "They are back & well.",
            authors=("The river desk",),
            tags=("Nature", "Rivers, lakes"),
            **OTTERS,
        )
    ]


def test_atom_under_any_name(read):
    names = {"authors": ("The river desk",), "tags": ("Nature",)}
    expected = Article("tag:news.example,2024:204", "1 < 2 <b>", "Back.", "Back.", **names, **OTTERS)
    assert read(ATOM, "download") == [expected]


def test_a_packed_news_sitemap(read):
    expected = Article(OTTERS["url"], "Otters", tags=("Nature", "Rivers"), **OTTERS)
    assert read(gzip.compress(SITEMAP.encode()), "news.xml.gz") == [expected]


def test_every_entry_gets_an_id_of_its_own_and_no_hostile_link(read):
    shared = ({"guid": "0", "link": f"https://news.example/{name}"} for name in "ab")
    articles = read(
        rss(*shared, {"guid": "c", "link": "javascript:go()"}, {"guid": "d"}, {"title": "e"}, {"title": "f"})
    )
    assert len({article.article_id for article in articles}) == 6
    assert sorted(filter(None, (a.url for a in articles))) == ["https://news.example/a", "https://news.example/b"]


def test_a_flawed_feed_gives_its_whole_entries_and_a_warning(read, caplog):
    whole = rss({"guid": "a", "title": "Rock & roll"}, {"guid": "b", "title": "Second"})
    assert [article.title for article in read(whole.replace("&amp;", "&"))] == ["Rock & roll", "Second"]
    assert [article.title for article in read(whole[: whole.index("cond")])] == ["Rock & roll"]
    assert "is not well-formed XML" in caplog.text and "is cut short after entry 1" in caplog.text


@pytest.mark.parametrize(
    ("contents", "complaint"),
    [
        ("<!doctype html><html><body>Log in", "is a web page"),
        ("", "is empty"),
        ("<catalogue/>", "is not RSS, Atom or a news sitemap"),
        ("<rss><channel><item><title>Ot", "is cut short"),
        (rss({"title": "Выдры"}).encode("cp1251"), "not in the encoding that it declares"),
        ("<urlset><url><loc>/a</loc></url></urlset>", "without news entries"),
        ("<sitemapindex><sitemap><loc>/news-1.xml</loc></sitemap></sitemapindex>", "such as /news-1.xml"),
        ('<!DOCTYPE rss [<!ENTITY a "x"><!ENTITY b "&a;&a;">]><rss>&b;</rss>', "entities"),
        (f'<!DOCTYPE rss [<!ENTITY a "{"x" * 10**4}">]><rss>{"&a;" * 10**4}</rss>', "entities"),
        (rss(*[{}] * 20_001), "more than 20,000 entries"),
        (rss() + " " * 2**24, "larger than 16 MiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_no_usable_feed_is_named(read, contents, complaint):
    with pytest.raises(UserError, match=complaint):
        read(contents)


def test_a_feed_cannot_include_a_file(read, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("password")
    doctype = f'<!DOCTYPE rss [<!ENTITY s SYSTEM "{secret.as_uri()}">]>'
    assert "password" not in repr(read(doctype + rss({"guid": "a", "title": "T"}).replace("T", "&s;")))
