"""The part of an article that the text models read."""

from collections.abc import Sequence
from functools import lru_cache

import msgspec
import numpy as np
from platformdirs import user_cache_path

from messages.events import Article, stable_key
from ranking.arrays import Longs
from ranking.state.catalogue import text_key
from serving.text.sentences import SentenceEncoder
from serving.text.settings import TextSettings
from serving.text.words import plain_text, words

_SENTENCE_CHARS = 600
_shared_encoder = lru_cache(2)(SentenceEncoder)  # or each model version would load its weights again


class ArticleText(msgspec.Struct, frozen=True, gc=False):
    text_key: int
    publisher_key: int
    portal_key: int
    words: bytes  # their stable keys, as int64
    sentence: str


def scope_key(name: str | None) -> int:
    return stable_key(name) if name else 0


def text_of(article: Article, settings: TextSettings) -> ArticleText | None:
    if not (key := text_key(article)):
        return None
    parts = [plain_text(part, _SENTENCE_CHARS) for part in (article.title, article.teaser or article.body)]
    lead = ". ".join(filter(None, parts))
    chosen = lead if settings.field == "lead" else getattr(article, settings.field) or lead
    word_keys = np.array([stable_key(word) for word in words(chosen, settings.tokens)], np.int64)
    return ArticleText(key, scope_key(article.publisher_id), scope_key(article.only_portal), word_keys.tobytes(), lead)


def word_matrix(texts: Sequence[ArticleText], tokens: int) -> Longs:
    """[texts, tokens], padded with 0."""
    size = tokens * 8
    packed = b"".join(text.words[:size].ljust(size, b"\0") for text in texts)
    return np.frombuffer(packed, np.int64).reshape(len(texts), tokens)


def sentence_encoder(settings: TextSettings) -> SentenceEncoder:
    return _shared_encoder(settings.encoder, user_cache_path("nextread"), settings.prefix)
