"""The steps of a sentence-transformers model, read from its config files. What cannot be honoured is refused."""

from pathlib import Path
from typing import Any

import msgspec
import orjson

from messages.errors import UserError
from serving.text import encoder_schemas as schemas
from serving.text.encoder_files import MODULES, EncoderFiles
from serving.text.settings import DEFAULT_ENCODER


class EncoderConfig:
    def __init__(self, files: EncoderFiles) -> None:
        self._files = files
        modules = self._read(list[schemas.Module], "", MODULES)
        kinds = [_kind(module) for module in modules]
        if kinds[:2] != ["Transformer", "Pooling"] or not set(kinds[2:]) <= {"Dense", "Normalize"}:
            raise self._unsupported(f"it has the modules {', '.join(kinds)}")

        self.bert_folder = modules[0].path
        self.bert = self._read(schemas.BertConfig, self.bert_folder, "config.json")
        if self.bert.is_decoder:
            raise self._unsupported("it sets is_decoder")
        self.transformer = self._optional(schemas.TransformerConfig, self.bert_folder, "sentence_bert_config.json")
        self.tokenizer = self._optional(schemas.TokenizerConfig, self.bert_folder, "tokenizer_config.json")
        self.max_tokens = int(
            min(self.transformer.max_seq_length or self.tokenizer.model_max_length, self.bert.max_position_embeddings)
        )

        pooling = self._read(schemas.PoolingConfig, modules[1].path, "config.json")
        self.pools_first_token = self._pools_first_token(pooling)
        self.pools_prompt = pooling.include_prompt

        # The layers after the pooling, by folder and in order.
        self.head: dict[str, schemas.DenseConfig | schemas.NormalizeConfig] = {
            module.path: self._read(schemas.DenseConfig, module.path, "config.json")
            if _kind(module) == "Dense"
            else self._optional(schemas.NormalizeConfig, module.path, "config.json")
            for module in modules[2:]
        }
        self.dense = {folder: layer for folder, layer in self.head.items() if isinstance(layer, schemas.DenseConfig)}

        model = self._optional(schemas.ModelConfig, "", "config_sentence_transformers.json")
        self.default_prompt = self._default_prompt(model)
        width = [self.bert.hidden_size, *(layer.out_features for layer in self.dense.values())][-1]
        self.dimensions = min(width, model.truncate_dim or width)

    def _pools_first_token(self, pooling: schemas.PoolingConfig) -> bool:
        if pooling.pooling_mode:
            return pooling.pooling_mode in ("cls", ("cls",))
        if pooling.pooling_mode_cls_token and pooling.pooling_mode_mean_tokens:
            raise self._unsupported("it sets both pooling_mode_cls_token and pooling_mode_mean_tokens")
        return pooling.pooling_mode_cls_token

    def _default_prompt(self, model: schemas.ModelConfig) -> str:
        if model.default_prompt_name is None:
            return ""
        if model.default_prompt_name not in model.prompts:
            raise self._unsupported(f"its default_prompt_name, {model.default_prompt_name}, is not among its prompts")
        return model.prompts[model.default_prompt_name] or ""

    def _optional[Config](self, schema: type[Config], folder: str, name: str) -> Config:
        # The default encoder's optional files change nothing, and an offline cache from 0.1 does not hold them.
        if self._files.model == DEFAULT_ENCODER or not self._files.has(folder, name):
            return schema()
        return self._read(schema, folder, name)

    def _read[Config](self, schema: type[Config], folder: str, name: str) -> Config:
        path = self._files.path(folder, name)
        try:
            return msgspec.convert(_without_unset(orjson.loads(path.read_bytes())), schema)
        except orjson.JSONDecodeError as error:
            raise UserError(f"{path} is not JSON: {error}") from error
        except msgspec.ValidationError as error:
            reason = str(error).replace("$.", "")
            raise self._unsupported(f"its {Path(folder, name)} cannot be honoured ({reason})") from error

    def _unsupported(self, reason: str) -> UserError:
        return UserError(
            f"The encoder {self._files.model} is not supported, as {reason}: "
            "use a BERT sentence encoder with mean or first-token pooling"
        )


def _kind(module: schemas.Module) -> str:
    """The classes move between releases but keep their names. A class of another package is code that is not run."""
    return module.type.rpartition(".")[2] if module.type.startswith("sentence_transformers.") else module.type


def _without_unset(config: Any) -> Any:
    """Saved configs list options that are not in use: as null, as {}, or as a pooling mode that is false."""
    if not isinstance(config, dict):
        return config
    return {
        name: value
        for name, value in config.items()
        if value not in (None, {}) and not (name.startswith("pooling_mode_") and value is False)
    }
