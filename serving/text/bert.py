"""A BERT sentence encoder in ONNX Runtime, built straight from its safetensors."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Executor
from itertools import batched, chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from messages.errors import UserError
from serving.onnx_graph import Graph, element_type
from serving.text.encoder_config import EncoderConfig
from serving.text.encoder_files import TOKENIZER, WEIGHTS, EncoderFiles
from serving.text.encoder_tokenizer import EncoderTokenizer

_TOKENS_A_CALL = 192
_INPUT_STEPS, _WEIGHT_STEPS = 127, 64  # with more, the sum of two products would overflow on AVX2
_WORDS = "embeddings.word_embeddings.weight"


class Bert:
    """Only texts of one length share a call: padding is wasted work, and would change a vector's last bits."""

    def __init__(
        self, files: EncoderFiles, config: EncoderConfig, prompt: str, max_tokens: int, in_bytes: bool
    ) -> None:
        """`in_bytes` multiplies in 8 bits, which is quicker, but ruins the vectors of some models."""
        self._tokenizer = EncoderTokenizer(files.path(config.bert_folder, TOKENIZER), config, prompt, max_tokens)
        weights = {"": _opened(files, config.bert_folder)} | {folder: _opened(files, folder) for folder in config.dense}
        # Four fifths of the file are word vectors. They stay on disk, mapped, and are read by the row.
        self._words = weights[""].get_slice(_WORDS)
        network = _Network(config, weights, self._tokenizer.prompt_tokens, in_bytes)
        self._session = network.graph.session([network.sentence_vector()])

    def encode(self, texts: Sequence[str], pool: Executor) -> dict[str, NDArray[np.float32]]:
        tokens = {text: self._tokenizer.ids(text) for text in texts}
        by_length: defaultdict[int, list[str]] = defaultdict(list)
        for text, ids in tokens.items():
            by_length[len(ids)].append(text)
        batches = [
            batch
            for length, alike in by_length.items()
            for batch in batched(alike, max(_TOKENS_A_CALL // length, 1), strict=False)
        ]
        words = {token: self._words[token : token + 1][0] for token in set(chain.from_iterable(tokens.values()))}

        def run(batch: Sequence[str]) -> Any:
            given = np.array([[words[token] for token in tokens[text]] for text in batch], np.float32)
            return self._session.run(None, {"words": given})[0]

        vectors = pool.map(run, batches)
        return dict(zip(chain.from_iterable(batches), chain.from_iterable(vectors), strict=True))


def _opened(files: EncoderFiles, folder: str) -> Any:
    path = files.path(folder, WEIGHTS)
    try:
        return safe_open(path, "numpy")
    except SafetensorError as error:
        raise UserError(f"{path} is damaged ({error}): delete it and download it again") from error


class _Network:
    def __init__(self, config: EncoderConfig, weights: dict[str, Any], prompt_tokens: int, in_bytes: bool) -> None:
        """`weights` are by folder, and BERT's own are under ""."""
        self.graph = Graph()
        self._config = config
        self._weights = weights
        self._prompt_tokens = prompt_tokens
        self._in_bytes = in_bytes

    def sentence_vector(self) -> str:
        """From word vectors [texts, tokens, hidden] to one unit vector for each text."""
        graph, config = self.graph, self._config
        words = graph.input("words", np.float32, [None, None, config.bert.hidden_size])
        positions = self._weight("embeddings.position_embeddings.weight")
        positions = positions + self._weight("embeddings.token_type_embeddings.weight")[0]
        used = graph("Slice", positions, [0], graph("Shape", words, start=1, end=2), [0])
        states = self._normalize("embeddings.LayerNorm", words, used)
        for number in range(config.bert.num_hidden_layers):
            layer = f"encoder.layer.{number}"
            attended = self._linear(self._attend(f"{layer}.attention.self", states), f"{layer}.attention.output.dense")
            states = self._normalize(f"{layer}.attention.output.LayerNorm", states, attended)
            widened = graph("com.microsoft.Gelu", self._linear(states, f"{layer}.intermediate.dense"))
            states = self._normalize(
                f"{layer}.output.LayerNorm", states, self._linear(widened, f"{layer}.output.dense")
            )
        first = 0 if config.pools_prompt else self._prompt_tokens
        end = first + 1 if config.pools_first_token else config.max_tokens
        pooled = self._mean(graph("Slice", states, [first], [end], [1]))
        for folder in config.head:
            pooled = self._dense(folder, pooled) if folder in config.dense else graph("LpNormalization", pooled)
        return graph("LpNormalization", graph("Slice", pooled, [0], [config.dimensions], [1]))

    def _mean(self, states: str) -> str:
        """Over the tokens. ReduceMean adds them up in an order that depends on the number of texts."""
        graph = self.graph
        count = graph("Cast", graph("Shape", states, start=1, end=2), to=element_type(np.float32))
        return graph("Div", graph("Gather", graph("CumSum", states, 1), -1, axis=1), count)

    def _dense(self, folder: str, inputs: str) -> str:
        graph, layer = self.graph, self._config.dense[folder]

        def linear(name: str) -> str:
            outputs = graph("MatMul", inputs, self._weight(f"{name}.weight", folder).T)
            has_bias = f"{name}.bias" in self._weights[folder].keys()  # noqa: SIM118
            return graph("Add", outputs, self._weight(f"{name}.bias", folder)) if has_bias else outputs

        outputs = graph("Tanh", linear("linear")) if layer.activation_function.endswith("Tanh") else linear("linear")
        if layer.use_residual:
            return graph("Add", outputs, inputs if layer.in_features == layer.out_features else linear("residual"))
        return outputs

    def _attend(self, name: str, states: str) -> str:
        graph, heads = self.graph, self._config.bert.num_attention_heads
        together = self._linear(states, f"{name}.query", f"{name}.key", f"{name}.value")
        parts = graph.several(3, "Split", together, axis=2, num_outputs=3)
        return graph("com.microsoft.MultiHeadAttention", *parts, num_heads=heads)

    def _linear(self, inputs: str, *names: str) -> str:
        """The outputs of several layers lie side by side."""
        graph = self.graph
        weights, bias = (
            np.concatenate([self._weight(f"{name}.{part}") for name in names]) for part in ("weight", "bias")
        )
        product = _times_in_bytes(graph, inputs, weights.T) if self._in_bytes else graph("MatMul", inputs, weights.T)
        return graph("Add", product, bias)

    def _normalize(self, name: str, states: str, added: str) -> str:
        scale, bias = self._weight(f"{name}.weight"), self._weight(f"{name}.bias")
        epsilon = float(self._config.bert.layer_norm_eps)
        return self.graph("LayerNormalization", self.graph("Add", states, added), scale, bias, epsilon=epsilon)

    def _weight(self, name: str, folder: str = "") -> NDArray[np.float32]:
        return np.asarray(self._weights[folder].get_tensor(name), np.float32)


def _times_in_bytes(graph: Graph, inputs: str, weights: NDArray[np.float32]) -> str:
    """Each token has a scale of its own. One for the whole call would blur most tokens, and tie texts together."""
    steps, zero = np.abs(weights).max(axis=0) / _WEIGHT_STEPS, np.array(128, np.uint8)
    largest = graph("ReduceMax", graph("Abs", inputs), [-1])
    given = graph("QuantizeLinear", graph("Div", inputs, largest), 1 / _INPUT_STEPS, zero)
    rounded = np.rint(weights / steps).astype(np.int8)
    return graph(
        "Mul", graph("com.microsoft.MatMulIntegerToFloat", given, rounded, 1 / _INPUT_STEPS, steps, zero), largest
    )
