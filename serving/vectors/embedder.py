"""Keeps the index in step with the articles, under the live model version and the one before it."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

import numpy as np

from messages.events import Article, Event, Withdrawal, stable_key
from serving.models.scorer import Scorer, Tensors
from serving.models.versions import Manifest
from serving.text.settings import TextSettings
from serving.text.texts import ArticleText, sentence_encoder, text_of, word_matrix
from serving.vectors.index import ArticleVectors, VectorIndex

# Calls have one size, so that rounding cannot make an article's vectors depend on which others came with it.
_TEXTS_PER_CALL = 32
_TEXTS_PER_ROUND = 1024
_ENOUGH_TO_BEGIN = 2000


class TextStore(dict[int, ArticleText]):
    """The text of every article that has one, by article key, in order of arrival."""

    def note(self, events: Iterable[Event], settings: TextSettings) -> list[int]:
        """Returns the keys whose text has changed or gone."""
        changed = []
        for event in events:
            if isinstance(event, Article | Withdrawal):
                key = stable_key(event.article_id)
                text = text_of(event, settings) if isinstance(event, Article) else None
                # A withdrawn article may be in the index from before this process started.
                if text != self.get(key) or isinstance(event, Withdrawal):
                    changed.append(key)
                    self.pop(key, None)
                    if text:
                        self[key] = text
        return changed


class _Target:
    def __init__(self, manifest: Manifest, text_store: TextStore, keys: Iterable[int]) -> None:
        self.manifest = manifest
        self.text_store = text_store
        self.pending = dict.fromkeys(keys)
        self.done = 0
        self.encoder = sentence_encoder(manifest.text)


class Embedder:
    """A call that raises leaves its work pending."""

    def __init__(
        self,
        index: VectorIndex,
        scorer: Scorer,
        settings: TextSettings,
        text_store: TextStore,
        newest: int | None = None,
        archive: Callable[[], Iterable[list[Event]]] = tuple,
    ) -> None:
        """With `newest`, a new version gets only so many of the articles that are already known.

        `archive` gives all articles again, for a version that reads their text in another way than `settings` say.
        """
        self._archive = archive
        self._newest = newest
        self._index = index
        self._scorer = scorer
        self._settings = settings
        self._text_stores = {settings: text_store}
        self._targets: dict[int, _Target] = {}

    @property
    def pending(self) -> int:
        return sum(len(target.pending) for target in self._targets.values())

    def note(self, events: Sequence[Event]) -> None:
        changed = {text: dict.fromkeys(text_store.note(events, text)) for text, text_store in self._text_stores.items()}
        for target in self._targets.values():
            target.pending |= changed[target.manifest.text]

    def add_version(self, manifest: Manifest) -> None:
        if manifest.dimensions and manifest.version not in self._targets:
            self._scorer.load(manifest.version)
            self._index.create(manifest.version, manifest.dimensions)
            text_store = self._text_store_for(manifest.text)
            self._targets[manifest.version] = _Target(manifest, text_store, deque(text_store, maxlen=self._newest))

    def request(self, version: int, keys: Iterable[int]) -> None:
        self._targets[version].pending |= dict.fromkeys(keys)

    def is_fit_to_replace(self, version: int, live: int | None) -> bool:
        """Encoding a large archive for the first time takes hours. Until a version has it all, the newest will do."""
        target, rival = self._targets.get(version), self._targets.get(live or 0)
        if target is None or not target.pending:
            return True
        return target.done >= _ENOUGH_TO_BEGIN and (rival is None or len(rival.pending) > _ENOUGH_TO_BEGIN)

    def work_only_on(self, versions: set[int]) -> None:
        for version in set(self._targets) - versions:
            del self._targets[version]
            self._scorer.unload(version)
        in_use = {self._settings, *(target.manifest.text for target in self._targets.values())}
        self._text_stores = {text: self._text_stores[text] for text in in_use}

    def keep_only(self, versions: set[int]) -> None:
        self.work_only_on(versions)
        for version in set(self._index.versions()) - versions:
            self._index.drop(version)

    def work(self) -> None:
        """One bounded round for each version. The newest articles go first, so they never wait for the archive."""
        for version, target in self._targets.items():
            keys = list(islice(reversed(target.pending), _TEXTS_PER_ROUND))
            if gone := [key for key in keys if key not in target.text_store]:
                self._index.delete(version, gone)
            if present := [key for key in keys if key in target.text_store]:
                self._index.upsert(version, self._embed(target, present))
            for key in keys:
                del target.pending[key]
            target.done += len(keys)

    def finish(self) -> None:
        while self.pending:
            self.work()

    def _text_store_for(self, text: TextSettings) -> TextStore:
        if text not in self._text_stores:
            text_store = TextStore()
            for events in self._archive():
                text_store.note(events, text)
            self._text_stores[text] = text_store
        return self._text_stores[text]

    def _embed(self, target: _Target, keys: list[int]) -> ArticleVectors:
        texts = [target.text_store[key] for key in keys]
        padding = ((0, -len(texts) % _TEXTS_PER_CALL), (0, 0))
        words = np.pad(word_matrix(texts, target.manifest.text.tokens), padding)
        sentences = np.pad(target.encoder.encode([text.sentence for text in texts]), padding)
        parts = (slice(start, start + _TEXTS_PER_CALL) for start in range(0, len(texts), _TEXTS_PER_CALL))
        calls: Iterable[Tensors] = ({"words": words[part], "sentences": sentences[part]} for part in parts)
        vectors = [self._scorer.call(target.manifest.version, "embed", inputs)["vectors"] for inputs in calls]
        text_keys, publishers, portals = np.array([(t.text_key, t.publisher_key, t.portal_key) for t in texts]).T
        return ArticleVectors(np.array(keys), text_keys, publishers, portals, np.concatenate(vectors)[: len(keys)])
