"""One article's life between its feeds and its editors."""

from msgspec.structs import replace

from messages.events import Article
from streams.feeds.claims import Claims, merged

RSS, SITEMAP, NOW_MS = 1, 2, 1000


class Story:
    def __init__(self, article=None):
        self.article, self.claims, self.feeds = article, Claims(), {RSS, SITEMAP}

    def poll(self, feed=RSS, is_written=True, **fields):
        """As the updater does: once to write, and once to see that it shows."""
        for _ in range(2):
            article, self.claims = merged(self.article, self.claims, Article("a", **fields), feed, self.feeds, NOW_MS)
            self.article = article if is_written else self.article
        return self.article

    def edit(self, **fields):
        self.article = replace(self.article, **fields)


def test_a_feed_changes_only_what_no_editor_has():
    story = Story()
    story.poll(title="1", teaser="1", image_url="1", body="1")
    story.edit(title="edited", image_url=None, news_value=0.9)
    assert story.poll(title="2", teaser="2", image_url="2") == Article("a", "edited", "2", news_value=0.9)


def test_an_editor_may_go_back_to_the_feeds_earlier_value():
    story = Story()
    story.poll(title="1")
    story.poll(title="2")
    story.edit(title="1")
    assert story.poll(title="2").title == story.poll(title="3").title == "1"


def test_a_write_that_was_lost_is_made_again():
    story = Story()
    story.poll(title="1")
    story.poll(title="2", is_written=False)
    assert story.poll(title="2").title == "2"


def test_a_second_feed_only_fills_gaps_until_the_first_is_gone():
    story = Story()
    story.poll(title="RSS", teaser="RSS")
    assert story.poll(SITEMAP, title="Map", image_url="Map") == Article("a", "RSS", "RSS", image_url="Map")
    assert story.poll(title="RSS", teaser="RSS").image_url == "Map"
    story.feeds.remove(RSS)
    assert story.poll(SITEMAP, title="Map") == Article("a", "Map", "RSS")


def test_what_the_site_sent_itself_follows_a_feed_only_where_they_agreed():
    story = Story(Article("a", title="same", teaser="own"))
    story.poll(title="same", teaser="feed", image_url="feed")
    assert story.poll(title="corrected", teaser="feed", image_url="feed") == Article("a", "corrected", "own")


def test_portals_add_up():
    story = Story()
    story.poll(portal_id="north")
    story.poll(SITEMAP, portal_id="south")
    assert story.poll(portal_id="north").portal_id == ("north", "south")


def test_a_correction_does_not_make_a_story_new_but_an_embargo_moves():
    old, embargoed = Story(), Story()
    old.poll(published_at_ms=500)
    embargoed.poll(published_at_ms=1500)
    assert [story.poll(published_at_ms=2000).published_at_ms for story in (old, embargoed)] == [500, 2000]
