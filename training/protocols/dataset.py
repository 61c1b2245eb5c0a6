"""A whole log, as the offline protocols need it."""

from collections.abc import Iterable, Sequence

import numpy as np

from messages.errors import UserError
from messages.events import Article, Event, Pageview, stable_key
from ranking.arrays import Bools, Records
from ranking.state.catalogue import text_key
from ranking.state.histories import UNKNOWN_DEPTH
from serving.text.settings import TextSettings
from serving.text.texts import sentence_encoder, text_of
from training.data.corpus import Corpus
from training.data.reads import TRAINING_READ

MIN_PAGEVIEWS = 10


class Dataset:
    """Articles with a text, numbered from 1, and their pageviews in time order."""

    def __init__(self, chunks: Iterable[Sequence[Event]]) -> None:
        records: dict[str, Article] = {}
        numbers: dict[str, int] = {}
        self._scopes: dict[tuple[str | None, str | None], int] = {}
        parts = [np.zeros(0, TRAINING_READ)]
        for chunk in chunks:
            records |= {event.article_id: event for event in chunk if isinstance(event, Article)}
            parts.append(
                np.array([self._read(event, numbers) for event in chunk if isinstance(event, Pageview)], TRAINING_READ)
            )
        self._articles = [article for article in records.values() if text_key(article)]
        self.article_count = len(self._articles)
        final = {article.article_id: number for number, article in enumerate(self._articles, 1)}
        pageviews = np.concatenate(parts)
        pageviews["article"] = np.array([final.get(article_id, 0) for article_id in numbers], int)[pageviews["article"]]
        self._pageviews = pageviews[pageviews["article"] > 0]

    def reads(self, min_depth: float) -> Records:
        """Each article once for each reader, of the readers with enough of them."""
        depths = self._pageviews["depth"]
        reads = self._pageviews[(depths == UNKNOWN_DEPTH) | (depths >= min_depth)]
        pairs = np.stack([reads["reader"], reads["article"]], axis=1)
        reads = reads[np.sort(np.unique(pairs, axis=0, return_index=True)[1])]
        _, reader, counts = np.unique(reads["reader"], return_inverse=True, return_counts=True)
        kept: Records = reads[counts[reader] >= MIN_PAGEVIEWS]
        if not len(kept):
            raise UserError(
                f"The protocols need readers of {MIN_PAGEVIEWS} or more articles with a title, teaser or body"
            )
        return kept

    def corpus(self, settings: TextSettings) -> Corpus:
        texts = [text for article in self._articles if (text := text_of(article, settings))]
        return Corpus(texts, settings.tokens, sentence_encoder(settings))

    def has(self, field: str) -> bool:
        return any(getattr(article, field) for article in self._articles)

    def of_scope(self, scope: int) -> Bools:
        """By article number: whether it may be shown on that portal."""
        publisher_id, portal_id = list(self._scopes)[scope]
        shown = (
            (not publisher_id or article.publisher_id in (None, publisher_id))
            and (not portal_id or portal_id in (article.portals or [portal_id]))
            for article in self._articles
        )
        return np.array([False, *shown])

    def _read(self, view: Pageview, numbers: dict[str, int]) -> tuple[int, int, int, int, float]:
        article = numbers.setdefault(view.article_id, len(numbers))
        scope = self._scopes.setdefault((view.publisher_id, view.portal_id), len(self._scopes))
        depth = UNKNOWN_DEPTH if view.fraction_read is None else view.fraction_read
        return stable_key(view.user_id), 0, article, scope, depth
