"""The sentence encoder against sentence-transformers, on the same cores, model and texts."""

import subprocess
from collections.abc import Iterator

import numpy as np
import orjson

from benchmarks.bench import Bench
from benchmarks.report import Row
from benchmarks.timing import seconds_of
from serving.text.sentences import MAX_TOKENS, SentenceEncoder
from serving.text.settings import TextSettings
from serving.text.texts import text_of

_PEER = """
import json, sys, time, numpy
from sentence_transformers import SentenceTransformer
name, tokens, texts, out = json.load(sys.stdin)
model = SentenceTransformer(name, device="cpu")
model.max_seq_length = tokens
model.encode(["The first call is not timed"])
began = time.perf_counter()
vectors = model.encode(texts, normalize_embeddings=True)
print(time.perf_counter() - began)
numpy.save(out, vectors)
"""


def measure(bench: Bench) -> Iterator[Row]:
    settings, ours, theirs, cosines = TextSettings(), [], [], []
    found = (text_of(article, settings) for article in bench.workload.articles)
    texts = [*dict.fromkeys(text.sentence for text in found if text)][-bench.sizes.texts :]
    for _ in range(bench.repeats):
        with bench.scratch() as folder:
            encoder = SentenceEncoder(settings.encoder, cache_dir=folder)
            encoder.encode(["The first call is not timed"])
            ours.append(len(texts) / seconds_of(encoder.encode, texts))
            if bench.peer_python:
                job = orjson.dumps([settings.encoder, MAX_TOKENS, texts, str(folder / "peer.npy")])
                seconds = subprocess.run([bench.peer_python, "-c", _PEER], input=job, capture_output=True, check=True)
                theirs.append(len(texts) / float(seconds.stdout))
                cosines.append(float((encoder.encode(texts) * np.load(folder / "peer.npy")).sum(axis=1).min()))
    note = f"{len(texts):,} texts" + "".join(f"; the lowest cosine was {lowest:.5f}" for lowest in sorted(cosines)[:1])
    yield Row("texts encoded a second, against sentence-transformers", ours, theirs, "1.5×", note)
