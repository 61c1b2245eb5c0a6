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
_NEWEST_FIRST = 8192  # a version goes live with these, and gets the rest of the archive afterwards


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
    def __init__(self, manifest: Manifest, text_store: TextStore, keys: list[int]) -> None:
        self.manifest = manifest
        self.text_store = text_store
        self.pending = dict.fromkeys(keys[-_NEWEST_FIRST:])  # the last of these go first
        self.archive = dict.fromkeys(keys[:-_NEWEST_FIRST])
        self.done = 0
        self.encoder = sentence_encoder(manifest.text)

    def put_first(self, keys: Iterable[int]) -> None:
        for key in keys:
            self.archive.pop(key, None)
            self.pending[key] = self.pending.pop(key, None)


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
        return sum(len(target.pending) + len(target.archive) for target in self._targets.values())

    def note(self, events: Sequence[Event]) -> None:
        changed = {text: text_store.note(events, text) for text, text_store in self._text_stores.items()}
        for target in self._targets.values():
            target.put_first(changed[target.manifest.text])

    def add_version(self, manifest: Manifest) -> None:
        if manifest.dimensions and manifest.version not in self._targets:
            self._scorer.load(manifest.version)
            self._index.create(manifest.version, manifest.dimensions)
            text_store = self._text_store_for(manifest.text)
            self._targets[manifest.version] = _Target(manifest, text_store, [*deque(text_store, maxlen=self._newest)])

    def request(self, version: int, keys: Iterable[int]) -> None:
        self._targets[version].put_first(keys)

    def hurry(self, keys: Sequence[int]) -> None:
        """Those of them that are still to do go first."""
        for target in self._targets.values():
            target.put_first([key for key in keys if key in target.pending or key in target.archive])

    def has_archive(self, version: int | None) -> bool:
        target = self._targets.get(version or 0)
        return target is None or (not target.archive and len(target.pending) <= _ENOUGH_TO_BEGIN)

    def is_fit_to_replace(self, version: int, live: int | None) -> bool:
        """Encoding a large archive for the first time takes hours. Until a version has it all, even fewer will do."""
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

    def work(self, on_archive: bool = True) -> bool:
        """One bounded round for each version. The newest articles go first, so they never wait for the archive.

        Says whether there was anything to do.
        """
        on_archive, has_worked = on_archive and not any(target.pending for target in self._targets.values()), False
        for version, target in self._targets.items():
            queue = target.archive if on_archive else target.pending
            keys = list(islice(reversed(queue), _TEXTS_PER_ROUND))
            if gone := [key for key in keys if key not in target.text_store]:
                self._index.delete(version, gone)
            if present := [key for key in keys if key in target.text_store]:
                self._index.upsert(version, self._embed(target, present))
            for _ in keys:
                queue.popitem()
            target.done += len(keys)
            has_worked |= bool(keys)
        return has_worked

    def finish(self) -> None:
        while self.work():
            pass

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
