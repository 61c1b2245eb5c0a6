"""The texts of a set of articles, as the arrays that the text models take."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ranking.arrays import Floats, Longs
from serving.text.sentences import SentenceEncoder
from serving.text.texts import ArticleText, word_matrix

_PADDING_ROW = ((1, 0), (0, 0))


class Corpus:
    """Row 0 is padding, so the first text is article 1."""

    def __init__(self, texts: Sequence[ArticleText], tokens: int, encoder: SentenceEncoder) -> None:
        self.words: Longs = np.pad(word_matrix(texts, tokens), _PADDING_ROW)
        self._texts = texts
        self._encoder = encoder

    @cached_property
    def sentences(self) -> Floats:
        return np.pad(self._encoder.encode([text.sentence for text in self._texts]), _PADDING_ROW)
