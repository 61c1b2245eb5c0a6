from messages.events import Article, Withdrawal
from streams.feeds.identity import article_id_of
from streams.kafka.article_index import ArticleIndex

SITE = "https://news.example"


def index_of(*edits):
    index = ArticleIndex()
    for offset, edit in enumerate(edits):
        index.put(edit, offset)
    return index


def test_a_page_finds_its_article():
    urls = {"path": "/path", "fed": f"{SITE}/fed?from=rss", "1": f"{SITE}/a.php?id=1", "2": f"{SITE}/a.php?id=2"}
    weather = (Article(f"day {day}", url=f"{SITE}/weather", published_at_ms=day) for day in (2, 1))
    index = index_of(*(Article(name, url=url) for name, url in urls.items()), *weather)
    expected = {"/path?page=2": "path", "/fed": "fed", "/a.php?id=2": "2", "/weather/": "day 2"}
    expected |= dict.fromkeys(["/a.php", "/a.php?id=3", "/fed?from=elsewhere", "/"])
    assert {path: (found := index.at(SITE + path)) and found.article_id for path in expected} == expected


def test_search_gives_the_named_article_and_then_the_latest():
    titles = ["Straße gesperrt", "水獭回来了", "Die STRASSE ist frei", "100% sure", "Straße, withdrawn"]
    articles = [Article(f"a{n}", title, url=f"{SITE}/{n}", published_at_ms=9 - n) for n, title in enumerate(titles)]
    index = index_of(*articles, Withdrawal("a4"))
    expected = {"straße": "a0 a2", "frei  die": "a2", "回来": "a1", "%": "a3", "": "a0 a1 a2", " a3": "a3", "a4": ""}
    expected[f"{SITE}/1?utm_source=x"] = "a1"
    assert {text: " ".join(entry.article_id for entry in index.search(text, 3)) for text in expected} == expected


def test_a_feeds_entry_is_the_article_with_its_id_or_its_url():
    index = index_of(Article("7", url=f"{SITE}/seven"), Article("8", url=f"{SITE}/eight"), Withdrawal("8"))
    assert article_id_of(Article("7", url=f"{SITE}/renamed"), index, ()) == "7"
    assert article_id_of(Article("guid", url=f"{SITE}/seven"), index, ()) == "7"
    assert article_id_of(Article("guid", url=f"{SITE}/seven#update"), index, {"7"}) == "guid"
    assert article_id_of(Article("guid", url=f"{SITE}/eight"), index, {"8"}) == "8"
    assert article_id_of(Article("7", url="https://other.example/seven"), index, ()).startswith("7-")
