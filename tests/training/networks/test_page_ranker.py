import numpy as np

from serving.models.versions import ModelInputs
from training.data.page_examples import PageExamples
from training.networks.page_ranker import PageRanker
from training.settings import TrainingSettings


def test_a_feature_that_only_tells_the_place_gets_no_weight():
    """Clicks follow the first feature and the place. The site puts articles with the second on top."""
    random, pages, width = np.random.default_rng(0), 6000, 6
    names = ModelInputs(("appeal", "favoured"), ("text",), ("context",))
    examples, inputs = PageExamples(names), random.normal(size=(pages, width, 2))
    slots = 1 + np.argsort(np.argsort(-inputs[..., 1] + random.normal(size=(pages, width))))
    opened_first = np.argsort(-(inputs[..., 0] - 1.5 * np.log(slots) + random.gumbel(size=(pages, width))))
    records, examples.total = examples.records[:pages], pages
    records["inputs"][:, :width, :2] = np.rint(8 * np.take_along_axis(inputs, opened_first[..., None], 1))
    records["slots"][:, :width], records["reader"] = np.take_along_axis(slots, opened_first, 1), 1

    (network := PageRanker(TrainingSettings(), names, {})).fit(examples, random, lambda *_: None)

    planes, context = np.pad(inputs, ((0, 0), (0, 0), (0, 1))).astype(np.float32), np.zeros((pages, 1), np.float32)
    scores = network.ranker(planes, context, np.ones((pages, width), bool)).numpy()
    centred = inputs - inputs.mean(axis=1, keepdims=True)
    appeal, favoured = np.linalg.lstsq(centred.reshape(-1, 2), scores.ravel())[0]
    assert 0.8 < appeal < 1.2 and abs(favoured) < 0.15  # it would be 0.6 if the places were ignored
