"""What is known of each article, in arrays indexed by a dense row number."""

from collections.abc import Iterable
from typing import Annotated

import msgspec
import numpy as np
import xxhash

from messages.events import Article, stable_key
from messages.urls import if_short
from ranking.arrays import Longs, Records, Rows, grown
from ranking.rules.same_story import FINGERPRINT_WORDS, fingerprint
from ranking.rules.twins import twin_keys
from ranking.state.facets import AUTHOR, CATEGORY, KINDS, PORTAL, TAG, facet_of_label
from ranking.stored import Stored, StoredAs

NEVER = np.iinfo(np.int64).max
NO_ARTICLE = 0  # row 0 stands for padding everywhere
_LONGEST_TITLE = 500
_TAGS, _AUTHORS = 6, 2
LABEL_CODES = 1 << 13

_FACTS = np.dtype(
    [
        ("arrived", np.int64),  # how many pageviews came before its record; NEVER if there is none or it is withdrawn
        ("published_ms", np.int64),
        ("expires_ms", np.int64),
        ("born_ms", np.int64),  # the publish time, or else the time it was first heard of
        ("key", np.int64),
        ("text_key", np.int64),
        ("publisher", np.int32),
        ("portal", np.int32),  # 0 also if it has several, which are then among its facets
        ("category", np.int32),
        ("paywalled", np.int32),
        ("url_group", np.int32),  # shared with its twins; 0 for none
        ("text_group", np.int32),
        ("read_ms", np.int64),  # these three are for `ranking.state.recency`
        ("revived", np.int64),
        ("read_before_ms", np.int64),
        ("tags", np.uint16, _TAGS),  # hashed, and padded with 0
        ("authors", np.uint16, _AUTHORS),
        ("facets", np.int32),  # where its own begin
        ("facet_count", np.int16),
        ("has_several_portals", np.int16),
        ("news_value", np.float32),  # less the neutral 0.5
        ("live_digest", np.uint32),  # of a live blog's record; else 0
        ("updated_ms", np.int64),  # when a live blog was last edited; else 0
    ]
)


class Codes[Name: (str, int)](dict[Name | None, int]):
    """Numbers names as they come. No name is 0."""

    def __missing__(self, name: Name | None) -> int:
        return self.setdefault(name, len(self) + 1) if name else 0

    def known(self, name: Name | None) -> int:
        """Adds no name: an unknown one gets a number that nothing has."""
        return self.get(name, -1) if name else 0


def text_key(article: Article) -> int:
    """Changes with every edit that calls for new vectors. 0 means that there is no text."""
    texts = (article.title, article.teaser, article.body)
    if not any(texts):
        return 0
    return stable_key("\0".join(part or "" for part in (*texts, article.publisher_id, article.only_portal)))


def _label_codes(labels: tuple[str, ...] | None, length: int) -> list[int]:
    codes = [1 + stable_key(label.casefold()) % (LABEL_CODES - 1) for label in (labels or ())[:length]]
    return codes + [0] * (length - len(codes))


def _live_digest(article: Article) -> int:
    return xxhash.xxh32_intdigest(msgspec.msgpack.encode(article)) | 1 if article.is_live else 0


class Catalogue:
    ids: Stored[list[str]]
    rows: Stored[dict[str, int]]
    rows_by_key: Stored[dict[int, int]]
    facts: Stored[Records]
    fingerprints: Stored[Records]
    labels: Stored[dict[str, tuple[str | None, str | None]]]  # title and URL, by article id
    images: Stored[dict[str, str]]
    facets: Stored[Longs]
    _facet_count: Stored[int]
    names: Annotated[Codes[str], StoredAs(dict[str, int])]
    categories: Annotated[Codes[str], StoredAs(dict[str, int])]
    twin_groups: Annotated[Codes[int], StoredAs(dict[int, int])]
    _sections: Stored[dict[tuple[str, int], bytearray]]  # rows in order of arrival, by field and value
    _undated: Stored[list[tuple[int, int]]]
    _unordered: Stored[list[tuple[int, int]]]
    _by_age: Stored[Rows]
    _by_age_ms: Stored[Longs]
    _ordered: Stored[int]

    def __init__(self) -> None:
        self.ids = [""]
        self.rows = {}
        self.rows_by_key = {}
        self.facts = np.zeros(1024, _FACTS)
        self.facts["arrived"] = NEVER
        self.fingerprints = np.zeros((1024, FINGERPRINT_WORDS), np.uint64)
        self.labels, self.images = {}, {}
        self.facets, self._facet_count = np.zeros(1, np.int64), 0
        self.names = Codes[str]()
        self.categories = Codes[str]()
        self.twin_groups = Codes[int]()
        self._sections = {}
        self._undated = []
        self._unordered = []
        self._by_age = np.zeros(1024, np.int32)
        self._by_age_ms = np.zeros(1024, np.int64)
        self._ordered = 0

    def __len__(self) -> int:
        return len(self.ids)

    def row(self, article_id: str, pageview_number: int) -> int:
        row = self.rows.get(article_id)
        if row is None:
            row = self.rows[article_id] = self.row_of_key(stable_key(article_id))
            self.ids[row] = article_id
            self._undated.append((pageview_number, row))
        return row

    def listed_rows(self, article_ids: Iterable[str]) -> Rows:
        """NO_ARTICLE for those without a record. It adds none, so that made-up ids take no room."""
        rows = np.array([self.rows.get(article_id, NO_ARTICLE) for article_id in article_ids], np.int32)
        rows[self.facts["arrived"][rows] == NEVER] = NO_ARTICLE
        return rows

    def row_of_key(self, key: int) -> int:
        """A stored history may name an article that this process has never heard of."""
        row = self.rows_by_key.get(key)
        if row is None:
            row = self.rows_by_key[key] = len(self.ids)
            self.ids.append("")
            self.facts, self.fingerprints = grown(self.facts, row + 1), grown(self.fingerprints, row + 1)
            self.facts[row] = (NEVER, 0, NEVER, 0, key) + (0,) * (len(_FACTS.names or ()) - 5)
        return row

    def put(self, article: Article, pageview_number: int, now_ms: int) -> None:
        row = self.row(article.article_id, pageview_number)
        before = self.facts[row]
        published_ms, digest = article.published_at_ms or 0, _live_digest(article)
        is_update = bool(digest) and before["arrived"] != NEVER and before["live_digest"] != digest
        if before["arrived"] == NEVER or before["published_ms"] != published_ms:
            self._unordered.append((published_ms or now_ms, row))
        elif is_update:
            self._unordered.append((max(published_ms, now_ms), row))
        publisher, portals = self.names[article.publisher_id], [self.names[name] for name in article.portals]
        portal = portals[0] if len(portals) == 1 else 0
        category, *further_categories = [self.categories[name] for name in article.categories] or [0]
        for field, value in (("publisher", publisher), ("portal", portal), ("category", category)):
            if before["arrived"] == NEVER or before[field] != value:
                self._add_to_section(field, value, row)
        facets = [code * KINDS + CATEGORY for code in further_categories]
        facets += [code * KINDS + PORTAL for code in portals if not portal]
        facets += [facet_of_label(TAG, tag) for tag in article.tags or ()]
        facets += [facet_of_label(AUTHOR, author) for author in article.authors or ()]
        self.facts[row] = (
            min(pageview_number, before["arrived"]),
            published_ms,
            NEVER if article.expires_at_ms is None else article.expires_at_ms,
            published_ms or before["born_ms"],
            before["key"],
            text_key(article),
            publisher,
            portal,
            category,
            bool(article.is_paywalled),
            *(self.twin_groups[key] for key in twin_keys(article)),
            before["read_ms"],
            before["revived"],
            before["read_before_ms"],
            _label_codes(article.tags, _TAGS),
            _label_codes(article.authors, _AUTHORS),
            self._put_facets(row, facets),
            len(facets),
            len(portals) > 1,
            0 if article.news_value is None else article.news_value - 0.5,
            digest,
            now_ms if is_update else before["updated_ms"] * bool(digest),
        )
        self.fingerprints[row] = fingerprint(article)
        self.labels[article.article_id] = (article.title or "")[:_LONGEST_TITLE] or None, if_short(article.url)
        self.images.pop(article.article_id, None)
        self.images |= {article.article_id: url} if (url := if_short(article.image_url)) else {}

    def _put_facets(self, row: int, facets: list[int]) -> int:
        """Over its old ones if they fit. Returns where they begin."""
        start, count = int(self.facts["facets"][row]), int(self.facts["facet_count"][row])
        for new in set(facets) - set(self.facets[start : start + count].tolist()):
            if new % KINDS == CATEGORY:
                self._add_to_section("category", new // KINDS, row)
        if len(facets) > count:
            start, self._facet_count = self._facet_count, self._facet_count + len(facets)
            self.facets = grown(self.facets, self._facet_count)
        self.facets[start : start + len(facets)] = facets
        return start

    def _add_to_section(self, field: str, value: int, row: int) -> None:
        self._sections.setdefault((field, value), bytearray()).extend(row.to_bytes(4, "little"))

    def home_of(self, row: int) -> tuple[str | None, str | None]:
        """The article's publisher and portal."""
        names, facts = [None, *self.names], self.facts[row]
        return names[facts["publisher"]], names[facts["portal"]]

    def section(self, field: str, value: int) -> Rows:
        """The articles that have, or had, this code of a publisher, portal or category. The latest come last."""
        return np.frombuffer(self._sections.get((field, value), b""), "<i4")

    def withdraw(self, article_id: str) -> None:
        row = self.row_of_key(stable_key(article_id))
        self.ids[row], self.facts["arrived"][row] = article_id, NEVER  # after a rebuild, histories need its id
        self.labels.pop(article_id, None)
        self.images.pop(article_id, None)

    def date_newcomers(self, first_number: int, now_ms: Longs) -> None:
        """An article without a publish time is as old as the first pageview that came after word of it."""
        born_ms = self.facts["born_ms"]
        end = first_number + len(now_ms)
        for number, row in self._undated:
            if number < end and not born_ms[row]:
                born_ms[row] = now_ms[number - first_number]
        self._undated = [entry for entry in self._undated if entry[0] >= end]

    def oldest_first(self) -> Rows:
        """Every article with a record. One that was dated anew stands there twice."""
        if self._unordered:
            times, rows = np.array(self._unordered, np.int64).T
            self._unordered = []
            start = int(np.searchsorted(self._by_age_ms[: self._ordered], times.min(), "right"))
            times = np.concatenate([self._by_age_ms[start : self._ordered], times])
            rows = np.concatenate([self._by_age[start : self._ordered], rows])
            order = np.argsort(times, kind="stable")
            self._ordered = start + len(order)
            self._by_age, self._by_age_ms = grown(self._by_age, self._ordered), grown(self._by_age_ms, self._ordered)
            self._by_age[start : self._ordered], self._by_age_ms[start : self._ordered] = rows[order], times[order]
        return self._by_age[: self._ordered]
