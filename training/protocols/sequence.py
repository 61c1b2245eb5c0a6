"""The sequence model's protocol: how near its prediction comes to the next article, among those of the portal."""

import keras
import numpy as np
from msgspec.structs import replace

from messages.errors import UserError
from ranking.arrays import Floats, Rows
from training.data.reads import Reads, with_distinct_texts
from training.networks.fitting import Fitter, distribution, optimiser
from training.networks.sequence import SequenceModel
from training.protocols.dataset import Dataset
from training.protocols.epochs import Epochs
from training.settings import SequenceSettings, TrainingSettings

NEAREST = 100
_SIMILAR = 0.5
_TRAINING_SHARE, _VALIDATION_SHARE = 0.8, 0.05  # of the reads, in time order; the rest are the test
_MOST_TESTED = 10_000
_MOST_VALIDATED = 1000
_AT_ONCE = 64

_Examples = tuple[Rows, Rows, Rows]


def evaluate_sequence(
    dataset: Dataset, settings: TrainingSettings, epochs: Epochs
) -> dict[str, dict[str, float | None]]:
    all_reads, random = dataset.reads(0), np.random.default_rng(settings.seed)
    everything = Reads(all_reads, dataset.article_count, settings.history, 2)
    training = Reads(all_reads[: int(len(all_reads) * _TRAINING_SHARE)], dataset.article_count, settings.history, 2)
    test_from = len(training) + max(int(len(everything) * _VALIDATION_SHARE), 1)
    if not len(training) or test_from >= len(everything):
        raise UserError("The log has too few reads to split into training, validation and test")
    validation = everything.examples(random.permutation(np.arange(len(training), test_from))[:_MOST_VALIDATED])
    test = everything.examples(random.permutation(np.arange(test_from, len(everything)))[:_MOST_TESTED])
    sentences = dataset.corpus(settings.text).sentences

    def trained(name: str, chosen: SequenceSettings) -> dict[str, float | None]:
        keras.utils.set_random_seed(settings.seed)
        with distribution().scope():
            model = SequenceModel(chosen, sentences.shape[1], settings.history)
            fitter = Fitter(name, model.trainable_weights, model.loss, optimiser(chosen.optimiser))
        model.learn_space(sentences[1:], training.per_article())

        def scores(examples: _Examples) -> dict[str, float | None]:
            space = np.asarray(model.embed(sentences))
            histories = np.split(examples[0], range(_AT_ONCE, len(examples[0]), _AT_ONCE))
            predictions = np.concatenate([model(space[history], history > 0) for history in histories])
            figures = published_scores(predictions, space, sentences, examples, dataset)
            return figures | {"mean_cosine": None} if model.contrastive else figures  # its cosines are in another space

        epochs.train(
            model,
            fitter,
            lambda random: with_distinct_texts(
                training.draw_next_reads(chosen.batch, random, len(training)), sentences
            ),
            len(training),
            lambda: scores(validation)["target_in_nearest_100" if model.contrastive else "mean_cosine"] or 0.0,
        )
        return scores(test)

    return {
        "squared error": trained("squared error", replace(settings.sequence, loss="squared_error")),
        "contrastive": trained("contrastive", replace(settings.sequence, loss="contrastive")),
        "the same as the last article": published_scores(
            sentences[test[0][:, -1]], sentences, sentences, test, dataset
        ),
    }


def published_scores(
    predictions: Floats, space: Floats, sentences: Floats, examples: _Examples, dataset: Dataset
) -> dict[str, float | None]:
    """`space` holds the vectors that the predictions are looked up among."""
    _, targets, scopes = examples
    predictions = predictions / np.linalg.norm(predictions, axis=1, keepdims=True).clip(1e-9)
    shown = {scope: dataset.of_scope(scope) for scope in set(scopes.tolist())}
    rows = []
    for prediction, target, scope in zip(predictions, targets, scopes.tolist(), strict=True):
        cosines = space @ prediction
        offered = np.where(shown[scope], cosines, -np.inf)
        is_similar = sentences[offered.argmax()] @ sentences[target] > _SIMILAR
        rows.append(
            (cosines[target], is_similar, (offered >= offered[target]).sum() <= NEAREST and shown[scope][target])
        )
    names = ("mean_cosine", "nearest_is_similar", "target_in_nearest_100")
    return dict(zip(names, (round(float(np.mean(column)), 4) for column in zip(*rows, strict=True)), strict=True))
