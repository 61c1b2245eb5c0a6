"""An archive of articles that all differ, whose sentence vectors take no hours to make."""

import shutil
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from platformdirs import user_cache_path

from benchmarks.workload import Workload
from messages.events import Article
from ranking.arrays import Floats
from serving.text.sentence_cache import SentenceCache
from serving.text.sentences import cache_name
from serving.text.settings import TextSettings
from serving.text.texts import sentence_encoder, text_of

_AT_ONCE = 20_000
_WORDS = 12
_NOISE = 0.02


def old_articles(workload: Workload, total: int, cache_home: Path) -> tuple[list[Article], Floats]:
    """With their sentence vectors, which it also puts into a cache under `cache_home`.

    A title is random words of the log. Its vector is a noisy blend of those of two real articles.
    """
    settings, random, patterns = TextSettings(), np.random.default_rng(0), workload.archive(total)
    real = [text.sentence for article in workload.articles if (text := text_of(article, settings))]
    known, words = sentence_encoder(settings).encode(real), " ".join(real).split()
    words = [word for word in words if word.isalpha()]
    cache = SentenceCache(_copy_of_cache(cache_home), cache_name(settings.encoder, None))
    articles, vectors = [], np.zeros((len(patterns), known.shape[1]), np.float32)
    for start in range(0, len(patterns), _AT_ONCE):
        own = vectors[start : start + _AT_ONCE]
        share = random.uniform(0.5, 1, (len(own), 1))
        first, second = known[random.integers(len(known), size=(2, len(own)))]
        own[:] = share * first + (1 - share) * second + _NOISE * random.standard_normal(own.shape, np.float32)
        own /= np.linalg.norm(own, axis=1, keepdims=True)
        picks = random.integers(len(words), size=(len(own), _WORDS)).tolist()
        titles = [" ".join(words[place] for place in picked) for picked in picks]
        cache.store(dict(zip(titles, own, strict=True)))
        named = zip(patterns[start : start + _AT_ONCE], titles, strict=True)
        articles += [replace(old, title=title, teaser=None, body=None, url=None) for old, title in named]
    return articles, vectors


def _copy_of_cache(home: Path) -> Path:
    """So that the user's own gets no made-up vectors. Whatever else is cached is only linked."""
    own, copy = user_cache_path("nextread"), home / "nextread"
    copy.mkdir(parents=True)
    for original, link in [*((e, home) for e in own.parent.iterdir()), *((e, copy) for e in own.iterdir())]:
        if original not in (own, own / "sentences.sqlite"):
            (link / original.name).symlink_to(original)
    return Path(shutil.copy(own / "sentences.sqlite", copy))
