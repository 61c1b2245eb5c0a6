"""The texts of a set of articles, as the arrays that the text models take."""

from collections.abc import Sequence

import numpy as np

from ranking.arrays import Floats, Longs
from serving.sentences import SentenceEncoder
from serving.texts import ArticleText, word_matrix


class Corpus:
    """Row 0 is padding, so the first text is article 1."""

    def __init__(self, texts: Sequence[ArticleText], tokens: int, encoder: SentenceEncoder) -> None:
        padding = ((1, 0), (0, 0))
        self.words: Longs = np.pad(word_matrix(texts, tokens), padding)
        self.sentences: Floats = np.pad(encoder.encode([text.sentence for text in texts]), padding)
