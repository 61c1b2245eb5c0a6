"""A BERT sentence encoder in TensorFlow, run straight from its safetensors."""

from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from messages.errors import UserError
from serving.text.encoder_config import EncoderConfig
from serving.text.encoder_files import TOKENIZER, WEIGHTS, EncoderFiles
from serving.text.encoder_tokenizer import EncoderTokenizer

_WORDS = "embeddings.word_embeddings.weight"


class Bert:
    """Takes one text at a time: in a batch, padding and the other texts would change a vector's last bits."""

    def __init__(self, files: EncoderFiles, config: EncoderConfig, prompt: str, max_tokens: int) -> None:
        self._files = files
        self._config = config
        self._tokenizer = EncoderTokenizer(files.path(config.bert_folder, TOKENIZER), config, prompt, max_tokens)
        self._weights: dict[str, tf.Tensor] = {}
        with tf.device("CPU"):
            # Four fifths of the file are word vectors. They stay on disk, mapped, and are read by the row.
            self._words = self._load(config.bert_folder, prefix="").get_slice(_WORDS)
            for folder in config.dense:
                self._load(folder, prefix=f"{folder}.")
        words = tf.TensorSpec([None, config.bert.hidden_size])
        self._sentence_vector = tf.function(self._forward, autograph=False).get_concrete_function(words)

    def encode(self, text: str) -> NDArray[np.float32]:
        words = np.concatenate([self._words[token : token + 1] for token in self._tokenizer.ids(text)])
        with tf.device("CPU"):
            return np.asarray(self._sentence_vector(tf.constant(words, tf.float32)))

    def _load(self, folder: str, prefix: str) -> Any:
        path = self._files.path(folder, WEIGHTS)
        try:
            tensors: Any = safe_open(path, "numpy")
        except SafetensorError as error:
            raise UserError(f"{path} is damaged ({error}): delete it and download it again") from error
        for name in set(tensors.keys()) - {_WORDS}:
            self._weights[prefix + name] = tf.constant(tensors.get_tensor(name).astype(np.float32))
        return tensors

    def _forward(self, words: tf.Tensor) -> tf.Tensor:
        """[tokens, hidden] word vectors to one unit vector."""
        positions = self._weights["embeddings.position_embeddings.weight"][: tf.shape(words)[0]]
        segment = self._weights["embeddings.token_type_embeddings.weight"][0]
        states = self._normalize("embeddings.LayerNorm", words + positions + segment)
        for number in range(self._config.bert.num_hidden_layers):
            layer = f"encoder.layer.{number}"
            attended = self._linear(f"{layer}.attention.output.dense", self._attend(f"{layer}.attention.self", states))
            states = self._normalize(f"{layer}.attention.output.LayerNorm", states + attended)
            widened = tf.nn.gelu(self._linear(f"{layer}.intermediate.dense", states))
            narrowed = self._linear(f"{layer}.output.dense", widened)
            states = self._normalize(f"{layer}.output.LayerNorm", states + narrowed)
        pooled = self._pool(states)
        for folder in self._config.head:
            pooled = self._dense(folder, pooled) if folder in self._config.dense else tf.math.l2_normalize(pooled)
        return tf.math.l2_normalize(pooled[0, : self._config.dimensions])

    def _pool(self, states: tf.Tensor) -> tf.Tensor:
        if not self._config.pools_prompt:
            states = states[self._tokenizer.prompt_tokens :]
        return states[:1] if self._config.pools_first_token else tf.reduce_mean(states, 0, keepdims=True)

    def _dense(self, folder: str, inputs: tf.Tensor) -> tf.Tensor:
        layer = self._config.dense[folder]
        outputs = self._linear(f"{folder}.linear", inputs)
        if layer.activation_function.endswith("Tanh"):
            outputs = tf.tanh(outputs)
        if layer.use_residual:
            outputs += inputs if layer.in_features == layer.out_features else self._linear(f"{folder}.residual", inputs)
        return outputs

    def _attend(self, name: str, states: tf.Tensor) -> tf.Tensor:
        heads = self._config.bert.num_attention_heads
        width = self._config.bert.hidden_size // heads
        query, key, value = (
            tf.transpose(tf.reshape(self._linear(f"{name}.{part}", states), [-1, heads, width]), [1, 0, 2])
            for part in ("query", "key", "value")
        )
        attention = tf.nn.softmax(tf.matmul(query, key, transpose_b=True) * width**-0.5)
        return tf.reshape(tf.transpose(tf.matmul(attention, value), [1, 0, 2]), [-1, heads * width])

    def _linear(self, name: str, inputs: tf.Tensor) -> tf.Tensor:
        outputs = tf.matmul(inputs, self._weights[f"{name}.weight"], transpose_b=True)
        bias = self._weights.get(f"{name}.bias")
        return outputs if bias is None else tf.nn.bias_add(outputs, bias)

    def _normalize(self, name: str, states: tf.Tensor) -> tf.Tensor:
        centred = states - tf.reduce_mean(states, 1, keepdims=True)
        variance = tf.reduce_mean(tf.square(centred), 1, keepdims=True)
        scaled = centred * tf.math.rsqrt(variance + self._config.bert.layer_norm_eps)
        return scaled * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]
