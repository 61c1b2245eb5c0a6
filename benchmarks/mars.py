"""MARS as nextread scores and trains it, against the published forms at the same sizes."""

import os
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from msgspec.structs import replace

from benchmarks.bench import Bench
from benchmarks.report import Row
from benchmarks.timing import calls_a_second, in_own_process, in_turns
from benchmarks.workload import pageviews_in
from messages.events import stable_key
from nextread.runtime import import_tensorflow
from nextread.settings import load_settings
from serving.text.texts import text_of, word_matrix
from training.settings import TrainingSettings

_CANDIDATES = 2000
_READERS_A_CALL = 16


def measure(bench: Bench) -> list[Row]:
    return in_own_process(_rows, bench)


def _rows(bench: Bench) -> list[Row]:
    import_tensorflow()
    from benchmarks import published_mars
    from training.networks.fitting import use_threads

    use_threads(spare=os.cpu_count())  # one thread, as a worker has
    published = replace(published_mars.SETTINGS, history=published_mars.HISTORY)
    named = {"published sizes": published, "default sizes": load_settings().training}
    return [row for kind in (_scoring, _training) for name in named for row in kind(bench, name, named[name])]


def _rates(bench: Bench, actions: list[Callable[[], object]], units: int, duration_s: float) -> list[list[float]]:
    rates = in_turns(bench.repeats, *(partial(calls_a_second, action, duration_s) for action in actions))
    return [[units * rate for rate in own] for own in rates]


def _scoring(bench: Bench, name: str, settings: TrainingSettings) -> Iterator[Row]:
    import tensorflow as tf

    from benchmarks.published_mars import three_einsums
    from training.networks.mars import attend

    length, dimensions = settings.history, settings.mars.dimensions
    history, candidates = (tf.random.normal((_READERS_A_CALL, n, dimensions), 0, 0.3) for n in (length, _CANDIDATES))
    inputs = history, tf.ones((_READERS_A_CALL, length), tf.bool), candidates
    forms = lambda *given: attend(*given)[0], three_einsums
    calls = [partial(tf.function(form, autograph=False).get_concrete_function(*inputs), *inputs) for form in forms]
    np.testing.assert_allclose(*(call().numpy() for call in calls), atol=1e-4)
    rates = _rates(bench, [lambda call=call: call().numpy() for call in calls], _READERS_A_CALL, bench.sizes.run_s / 6)
    note = f"history {length}, {dimensions} dimensions, {_READERS_A_CALL} readers a call; scores agree"
    yield Row(f"MARS scorings of {_CANDIDATES:,} candidates a second, {name}", *rates, "4×", note)


def _training(bench: Bench, name: str, settings: TrainingSettings) -> Iterator[Row]:
    from benchmarks.published_mars import with_every_text
    from training.data.reads import TRAINING_READ, Reads, with_distinct_texts
    from training.networks.fitting import Fitter, optimiser
    from training.networks.mars import Mars

    title = f"MARS training examples a second, {name}"
    texts = {a.article_id: text for a in bench.workload.articles if (text := text_of(a, settings.text))}
    if not texts:
        yield Row(title, [], note="the log has no text")
        return
    numbers = {article_id: number for number, article_id in enumerate(texts, 1)}
    pairs = dict.fromkeys((v.user_id, v.article_id) for v in pageviews_in(bench.workload.events))
    records = [(stable_key(user), i, numbers[read], 0, 1) for i, (user, read) in enumerate(pairs) if read in numbers]
    reads = Reads(np.array(records, TRAINING_READ), len(texts), settings.history, settings.min_pageviews)
    mars, batch = Mars(settings.mars), min(settings.mars.batch, bench.sizes.most_batch)
    words = np.pad(word_matrix(list(texts.values()), settings.text.tokens), ((1, 0), (0, 0)))
    rows = mars.learn_words(words, np.random.default_rng(0))
    fitter = Fitter("mars", mars.trainable_weights, mars.loss, optimiser())
    draw = (
        reads.draw_uniformly
        if settings.mars.negatives == "uniform"
        else partial(reads.draw_next_reads, newest=len(reads))
    )

    def step(arrange: Callable[..., list[np.ndarray]], random: np.random.Generator, size: int = batch) -> None:
        fitter.fit(lambda: arrange(draw(size, random), rows), 1, settings.mars.learning_rate, lambda *_: None)

    forms, sample = (with_distinct_texts, with_every_text), draw(8, np.random.default_rng(0))
    np.testing.assert_allclose(*(float(mars.loss(*arrange(sample, rows))) for arrange in forms), rtol=1e-4)
    steps = [partial(step, arrange, np.random.default_rng(1)) for arrange in forms]
    for size in (2, 5, 11):  # once every length has varied, the step is compiled for any
        for compiling in steps:
            compiling(size)
    steps[0]()
    rates = _rates(bench, steps, batch, bench.sizes.run_s / 2)
    note = f"batch {batch}, history up to {settings.history}, {len(texts):,} texts of {rows.shape[1]} tokens"
    yield Row(title, *rates, "5×", f"{note}; losses agree")
