import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import huggingface_hub
import msgspec
import numpy as np
import orjson
import pytest
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from messages.errors import UserError
from serving.text import texts as texts_module
from serving.text.encoder_files import MODULES, EncoderFiles
from serving.text.sentence_cache import SentenceCache
from serving.text.sentences import SentenceEncoder, download
from serving.text.settings import DEFAULT_ENCODER, TextSettings

DANISH = "Regeringen vil hæve skatten på cigaretter. Det sker fra nytår"
UP, DOWN = [1, -1], [-1, 1]
PROMPTS = {"prompts": {"query": "", "gloomy": "down down "}, "default_prompt_name": "gloomy"}


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(orjson.dumps(value))


def amend(path, fields):
    write_json(path, (orjson.loads(path.read_bytes()) if path.exists() else {}) | fields)


def write_modules(folder, *kinds):
    paths = {"Transformer": ""} | {kind: kind.lower() for kind in kinds}
    modules = [{"type": f"sentence_transformers.models.{kind}", "path": path} for kind, path in paths.items()]
    write_json(folder / "modules.json", modules)


def direction(folder, text, prefix=None):
    """The vector, scaled so that its largest value is 1 or -1."""
    (vector,) = SentenceEncoder(str(folder), folder.parent, prefix).encode([text])
    return pytest.approx((vector / abs(vector).max()).tolist(), abs=1e-5)


@pytest.fixture
def tiny(tmp_path):
    """LaBSE's shape, with no attention layers and two words, so that its vectors can be worked out by hand."""
    folder = tmp_path / "model"
    write_modules(folder, "Pooling", "Dense", "Normalize")
    bert = {"model_type": "bert", "hidden_act": "gelu", "hidden_size": 2, "num_hidden_layers": 0, "layer_norm_eps": 0}
    write_json(folder / "config.json", bert)
    write_json(folder / "pooling/config.json", {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False})
    write_json(
        folder / "dense/config.json", {"in_features": 2, "out_features": 3, "activation_function": "torch.nn.Tanh"}
    )
    tokenizer = Tokenizer(models.WordLevel({"up": 0, "down": 1}, unk_token="up"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False)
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


@pytest.fixture
def voting(tiny):
    """Only mean pooling, so the commoner word decides between UP and DOWN. An unknown word counts as "up"."""
    write_modules(tiny, "Pooling")
    write_json(tiny / "pooling/config.json", {"pooling_mode_mean_tokens": True, "pooling_mode_max_tokens": False})
    return tiny


def test_the_default_encoder_agrees_with_keras_hub_whatever_the_batch(tmp_path):
    soup, as_long = "word soup " * 80, DANISH.replace("hæve skatten", "skatten hæve")
    together = SentenceEncoder(DEFAULT_ENCODER, tmp_path / "a").encode([soup, "", DANISH, DANISH, as_long])
    alone = SentenceEncoder(DEFAULT_ENCODER, tmp_path / "b").encode([DANISH])
    assert together.shape == (5, 384)
    assert together[2].tobytes() == together[3].tobytes() == alone.tobytes()
    np.testing.assert_allclose(np.linalg.norm(together, axis=1), [1, 0, 1, 1, 1], atol=1e-5)
    # Under any other name, the same model is not run in 8 bits.
    exact = SentenceEncoder(str(EncoderFiles(DEFAULT_ENCODER).path("", MODULES).parent), tmp_path).encode(
        [soup, DANISH]
    )
    # From keras-hub's BertBackbone with mean pooling, on at most 64 tokens. It approximates GELU, hence the tolerance.
    np.testing.assert_allclose(exact[1, :3], [-0.08195, 0.08540, -0.00848], atol=5e-4)
    np.testing.assert_allclose(exact[0, :3], [0.05470, -0.02176, 0.09878], atol=5e-4)
    assert (exact * together[[0, 2]]).sum(axis=1).min() > 0.99


def test_first_token_pooling_and_a_dense_layer(tiny, tmp_path):
    vectors = SentenceEncoder(str(tiny), tmp_path).encode(["up down down", "down " * 100])
    np.testing.assert_allclose(vectors * 3**0.5, [[1, -1, 1], [-1, 1, 1]], atol=1e-5)


def test_cached_texts_and_dimensions_need_no_model(tiny, tmp_path):
    first = SentenceEncoder(str(tiny), tmp_path).encode(["up"])
    weights = tiny / "model.safetensors"
    written = weights.stat()
    weights.write_bytes(b"damaged")
    os.utime(weights, ns=(written.st_atime_ns, written.st_mtime_ns))
    encoder = SentenceEncoder(str(tiny), tmp_path)
    assert encoder.encode(["up"]).tobytes() == first.tobytes()
    assert encoder.encode([""]).tolist() == [[0, 0, 0]]
    assert encoder.encode([]).shape == (0, 3)
    with pytest.raises(UserError, match="damaged"):
        encoder.encode(["down"])


def test_a_missing_file_is_named(tiny):
    (tiny / "tokenizer.json").unlink()
    with pytest.raises(UserError, match=r"has no tokenizer\.json"):
        download(str(tiny))


def test_new_weights_in_the_same_folder_miss_the_cache(tiny, tmp_path):
    SentenceEncoder(str(tiny), tmp_path).encode(["up"])
    (tiny / "dense/model.safetensors").write_bytes(b"damaged")
    with pytest.raises(UserError, match="damaged"):
        SentenceEncoder(str(tiny), tmp_path).encode(["up"])


@pytest.mark.parametrize(("mode", "expected"), [("mean", DOWN), ("cls", UP), (["cls"], UP)])
def test_a_model_saved_by_sentence_transformers_6(voting, mode, expected):
    modules = {"base.modules.transformer.Transformer": "", "sentence_transformer.modules.pooling.Pooling": "pooling"}
    files = {
        "modules.json": [{"type": f"sentence_transformers.{name}", "path": path} for name, path in modules.items()],
        "pooling/config.json": {"embedding_dimension": 2, "pooling_mode": mode, "include_prompt": True},
        "sentence_bert_config.json": {
            "transformer_task": "feature-extraction",
            "modality_config": {"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
            "module_output_name": "token_embeddings",
        },
        "config_sentence_transformers.json": {
            "__version__": {"sentence_transformers": "6.3.0"},
            "default_prompt_name": None,
            "model_type": "SentenceTransformer",
            "prompts": {"document": "", "query": ""},
            "similarity_fn_name": "cosine",
        },
        "tokenizer_config.json": {"model_max_length": 1e30},
    }
    for name, config in files.items():
        write_json(voting / name, config)
    assert direction(voting, "up down down") == expected


@pytest.mark.parametrize(
    ("file", "fields", "text"),
    [
        ("sentence_bert_config.json", {"do_lower_case": True}, "DOWN"),
        ("sentence_bert_config.json", {"max_seq_length": 3}, "down down up up up"),
        ("tokenizer_config.json", {"model_max_length": 3}, "down down up up up"),
        ("tokenizer_config.json", {"truncation_side": "left"}, "up " * 64 + "down " * 64),
        ("tokenizer_config.json", {"do_lower_case": True}, "DOWN"),
        ("tokenizer_config.json", {"strip_accents": True}, "dówn"),
        ("config_sentence_transformers.json", PROMPTS, "up"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_setting_changes_the_vector_even_of_a_cached_text(voting, file, fields, text):
    assert direction(voting, text) == UP
    amend(voting / file, fields)
    assert direction(voting, text) == DOWN


def test_a_prefix_replaces_the_default_prompt(voting):
    assert direction(voting, "up") == UP
    assert direction(voting, "up", prefix="down down ") == DOWN
    amend(voting / "config_sentence_transformers.json", PROMPTS)
    assert direction(voting, "up") == DOWN
    assert direction(voting, "up", prefix="") == UP
    with pytest.raises(UserError, match=r"shorten training\.text\.prefix"):
        direction(voting, "up", prefix="down " * 64)


def test_the_pooling_can_leave_out_the_prompt_and_the_opening_token(voting):
    tokenizer = Tokenizer.from_file(str(voting / "tokenizer.json"))
    tokenizer.post_processor = processors.TemplateProcessing([{"ids": [1]}, {"seq": "A"}, {"ids": [0]}])
    tokenizer.save(str(voting / "tokenizer.json"))
    amend(voting / "config_sentence_transformers.json", PROMPTS)
    assert direction(voting, "up down") == DOWN
    amend(voting / "pooling/config.json", {"include_prompt": False})
    assert direction(voting, "up down") == UP  # with [SEP], two to one
    assert direction(voting, "down down") == DOWN


def test_a_residual_is_added_after_the_activation(tiny):
    amend(tiny / "dense/config.json", {"out_features": 2, "use_residual": True})
    save_file({"linear.weight": np.float32([[50, 0], [0, 0]])}, tiny / "dense/model.safetensors")
    assert direction(tiny, "up") == [1, -0.5]  # (1, 0) + (1, -1)


def test_a_residual_of_another_width_is_projected(tiny):
    amend(tiny / "dense/config.json", {"use_residual": True})
    weights = load_file(tiny / "dense/model.safetensors") | {"residual.weight": np.float32([[3, 0], [0, 0], [0, -1]])}
    save_file(weights, tiny / "dense/model.safetensors")
    assert direction(tiny, "up") == [1, -0.25, 0.5]  # (1, -1, 1) + (3, 0, 1)


def test_a_normalize_before_a_dense_layer_counts(tiny):
    write_modules(tiny, "Pooling", "Normalize", "Dense")
    amend(tiny / "dense/config.json", {"activation_function": "torch.nn.modules.linear.Identity"})
    assert direction(tiny, "up") == [50 / 99, -1, 20 * 2**0.5 / 99]


def test_truncate_dim_shortens_the_vector(tiny, tmp_path):
    amend(tiny / "config_sentence_transformers.json", {"truncate_dim": 2})
    encoder = SentenceEncoder(str(tiny), tmp_path)
    assert encoder.dimensions == 2
    np.testing.assert_allclose(encoder.encode(["up"]) * 2**0.5, [UP], atol=1e-5)


@pytest.mark.parametrize(
    ("file", "name", "value"),
    [
        ("config.json", "model_type", "mpnet"),
        ("config.json", "hidden_act", "relu"),
        ("config.json", "position_embedding_type", "relative_key"),
        ("config.json", "is_decoder", True),
        ("pooling/config.json", "pooling_mode", "max"),
        ("pooling/config.json", "pooling_mode", ["cls", "mean"]),
        ("pooling/config.json", "pooling_mode_mean_tokens", True),
        ("pooling/config.json", "pooling_mode_lasttoken", True),
        ("dense/config.json", "activation_function", "torch.nn.ReLU"),
        ("dense/config.json", "module_input_name", "token_embeddings"),
        ("normalize/config.json", "module_input_name", "token_embeddings"),
        ("sentence_bert_config.json", "processing_kwargs", {"text": {"add_special_tokens": False}}),
        ("sentence_bert_config.json", "option_of_a_later_release", 1),
        ("config_sentence_transformers.json", "default_prompt_name", "absent"),
        ("config_sentence_transformers.json", "model_type", "SparseEncoder"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(tiny, file, name, value):
    amend(tiny / file, {name: value})
    with pytest.raises(UserError, match=rf"is not supported, as .*\b{name}\b"):
        download(str(tiny))


def test_a_module_of_another_package_is_refused(tiny):
    modules = tiny / "modules.json"
    modules.write_text(modules.read_text().replace("sentence_transformers.models.Dense", "custom.Dense"))
    with pytest.raises(UserError, match=r"the modules Transformer, Pooling, custom\.Dense"):
        download(str(tiny))


def test_e5_with_its_prefix_agrees_with_sentence_transformers_and_then_needs_no_network(tmp_path, monkeypatch):
    settings = TextSettings(encoder="intfloat/e5-small-v2", prefix="query: ")
    monkeypatch.setattr(texts_module, "user_cache_path", lambda _: tmp_path)
    download(settings.encoder)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    (vector,) = texts_module.sentence_encoder(settings).encode(["up"])
    assert texts_module.sentence_encoder(settings) is texts_module.sentence_encoder(settings)
    np.testing.assert_allclose(vector[:3], [-0.089984, 0.056478, 0.039455], atol=1e-5)  # from sentence-transformers 6.3


def test_the_default_encoder_needs_no_more_files_than_in_the_first_release(tmp_path, monkeypatch):
    download(DEFAULT_ENCODER)
    snapshot = Path(huggingface_hub.try_to_load_from_cache(DEFAULT_ENCODER, "modules.json")).parent
    copy = tmp_path / snapshot.parents[1].name
    shutil.copytree(snapshot.parents[1] / "refs", copy / "refs")
    for name in ("modules.json", "config.json", "1_Pooling/config.json", "tokenizer.json", "model.safetensors"):
        link = copy / "snapshots" / snapshot.name / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(snapshot / name)
    for name, value in {"HF_HUB_CACHE": tmp_path, "HF_ASSETS_CACHE": tmp_path, "HF_HUB_OFFLINE": True}.items():
        monkeypatch.setattr(huggingface_hub.constants, name, value)
    download(DEFAULT_ENCODER)
    assert SentenceEncoder(DEFAULT_ENCODER, tmp_path).dimensions == 384


def test_of_the_first_releases_cached_vectors_only_the_default_encoders_are_used(tmp_path):
    other = "intfloat/e5-small-v2"
    for model in (DEFAULT_ENCODER, other):
        SentenceCache(tmp_path / "sentences.sqlite", f"{model} 64").store({"up": np.float32([7])})
    assert SentenceEncoder(DEFAULT_ENCODER, tmp_path).encode(["up"]).tolist() == [[7]]
    assert SentenceEncoder(other, tmp_path).encode(["up"]).shape == (1, 384)
    assert SentenceEncoder(DEFAULT_ENCODER, tmp_path, "news: ").encode(["up"]).shape == (1, 384)


def test_stored_settings_without_a_prefix_still_open():
    stored = b'{"field": "lead", "tokens": 40, "encoder": "a/b"}'
    assert msgspec.json.decode(stored, type=TextSettings) == TextSettings(encoder="a/b", prefix=None)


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
