"""The index of a learner, which has a new version every day of its log and cannot embed a large archive for each."""

from serving.models.scorer import Scorer
from serving.text.settings import TextSettings
from serving.vectors.embedder import Embedder, TextStore
from serving.vectors.index import ArticleVectors, Keys
from serving.vectors.memory_index import MemoryIndex

NEWEST_EMBEDDED = 30_000


class OnDemandIndex(MemoryIndex):
    """A version begins with the newest articles. An older one can be found only once it has been fetched."""

    def __init__(self, scorer: Scorer, settings: TextSettings, text_store: TextStore) -> None:
        super().__init__()
        self.embedder = Embedder(self, scorer, settings, text_store, newest=NEWEST_EMBEDDED)

    def fetch(self, version: int, keys: Keys) -> ArticleVectors:
        embedded = self._table(version).row_of
        self.embedder.request(version, [key for key in map(int, keys) if key not in embedded])
        self.embedder.finish()
        return super().fetch(version, keys)
