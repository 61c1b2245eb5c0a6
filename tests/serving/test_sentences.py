import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import orjson
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers

from messages.errors import UserError
from serving.sentence_cache import SentenceCache
from serving.sentences import SentenceEncoder, download
from serving.text_settings import DEFAULT_ENCODER

DANISH = "Regeringen vil hæve skatten på cigaretter. Det sker fra nytår"


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(orjson.dumps(value))


@pytest.fixture
def tiny(tmp_path):
    """LaBSE's shape, with no attention layers and two words, so that its vectors can be worked out by hand."""
    folder = tmp_path / "model"
    modules = {"Transformer": "", "Pooling": "pooling", "Dense": "dense", "Normalize": "unit"}
    write_json(folder / "modules.json", [{"type": f"models.{kind}", "path": path} for kind, path in modules.items()])
    bert = {"model_type": "bert", "hidden_act": "gelu", "hidden_size": 2, "num_hidden_layers": 0, "layer_norm_eps": 0}
    write_json(folder / "config.json", bert)
    write_json(folder / "pooling/config.json", {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False})
    write_json(folder / "dense/config.json", {"out_features": 3, "activation_function": "torch.nn.Tanh"})
    tokenizer = Tokenizer(models.WordLevel({"up": 0, "down": 1}, unk_token="up"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    embeddings = {
        "word_embeddings.weight": [[5, 1], [1, 5]],  # (1, -1) and (-1, 1) once normalised
        "position_embeddings.weight": np.zeros((64, 2)),
        "token_type_embeddings.weight": np.zeros((1, 2)),
        "LayerNorm.weight": [1, 1],
        "LayerNorm.bias": [0, 0],
    }
    save_file({f"embeddings.{name}": np.float32(embeddings[name]) for name in embeddings}, folder / "model.safetensors")
    dense = {"linear.weight": np.float32([[50, 0], [0, 99], [0, 0]]), "linear.bias": np.float32([0, 0, 20])}
    save_file(dense, folder / "dense/model.safetensors")
    return folder


def test_the_default_encoder_agrees_with_keras_hub_whatever_the_batch(tmp_path):
    together = SentenceEncoder(DEFAULT_ENCODER, tmp_path / "a").encode(["word soup " * 80, "", DANISH, DANISH])
    alone = SentenceEncoder(DEFAULT_ENCODER, tmp_path / "b").encode([DANISH])
    assert together.shape == (4, 384)
    assert together[2].tobytes() == together[3].tobytes() == alone.tobytes()
    np.testing.assert_allclose(np.linalg.norm(together, axis=1), [1, 0, 1, 1], atol=1e-5)
    # From keras-hub's BertBackbone with mean pooling, on at most 64 tokens. It approximates GELU, hence the tolerance.
    np.testing.assert_allclose(together[2, :3], [-0.08195, 0.08540, -0.00848], atol=5e-4)
    np.testing.assert_allclose(together[0, :3], [0.05470, -0.02176, 0.09878], atol=5e-4)


def test_first_token_pooling_and_a_dense_layer(tiny, tmp_path):
    vectors = SentenceEncoder(str(tiny), tmp_path).encode(["up down down", "down " * 100])
    np.testing.assert_allclose(vectors * 3**0.5, [[1, -1, 1], [-1, 1, 1]], atol=1e-5)


def test_cached_texts_and_dimensions_need_no_model(tiny, tmp_path):
    first = SentenceEncoder(str(tiny), tmp_path).encode(["up"])
    (tiny / "tokenizer.json").unlink()
    encoder = SentenceEncoder(str(tiny), tmp_path)
    assert encoder.encode(["up"]).tobytes() == first.tobytes()
    assert encoder.encode([""]).tolist() == [[0, 0, 0]]
    assert encoder.encode([]).shape == (0, 3)
    with pytest.raises(UserError, match=r"has no tokenizer\.json"):
        encoder.encode(["down"])


def test_new_weights_in_the_same_folder_miss_the_cache(tiny, tmp_path):
    SentenceEncoder(str(tiny), tmp_path).encode(["up"])
    (tiny / "dense/model.safetensors").write_bytes(b"damaged")
    with pytest.raises(UserError, match="damaged"):
        SentenceEncoder(str(tiny), tmp_path).encode(["up"])


def test_another_architecture_is_refused(tiny):
    write_json(tiny / "config.json", {"model_type": "mpnet", "hidden_act": "gelu"})
    with pytest.raises(UserError, match="not supported, as it is mpnet"):
        download(str(tiny))


def test_a_missing_folder_says_what_to_do(tiny):
    shutil.rmtree(tiny)
    with pytest.raises(UserError, match="give a folder"):
        download(str(tiny))


def test_the_cache_keeps_the_newest_vectors_of_each_encoder_apart(tmp_path):
    cache = SentenceCache(tmp_path / "cache", "one", capacity=2)
    for text in "abc":
        cache.store({text: np.float32([ord(text)])})
    assert {text: vector.tolist() for text, vector in cache.find("abc").items()} == {"b": [98], "c": [99]}
    assert SentenceCache(tmp_path / "cache", "other").find("abc") == {}


def test_many_writers_share_a_new_cache(tmp_path):
    texts = [str(number) for number in range(24)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda text: SentenceCache(tmp_path / "cache", "one").store({text: np.float32([1])}), texts))
    assert list(SentenceCache(tmp_path / "cache", "one").find(texts)) == texts
