"""The files of a sentence-transformers model, from a folder or from the Hugging Face cache."""

from pathlib import Path
from typing import Any

import orjson

from messages.errors import UserError

WEIGHTS = "model.safetensors"
POOLINGS = ("pooling_mode_cls_token", "pooling_mode_mean_tokens")
DENSE_ACTIVATIONS = ("Tanh", "Identity")


class EncoderFiles:
    """Reads the small config files at once, and fetches the others when their path is asked for."""

    def __init__(self, model: str) -> None:
        self._model = model
        modules = [(module["type"].rpartition(".")[2], module["path"]) for module in self._config("", "modules.json")]
        folders = dict(modules)
        if not {"Transformer", "Pooling"} <= folders.keys() <= {"Transformer", "Pooling", "Dense", "Normalize"}:
            raise self._unsupported(f"it has the modules {', '.join(folders)}")

        self.bert_folder: str = folders["Transformer"]
        self.bert: dict[str, Any] = self._config(self.bert_folder, "config.json")
        if (self.bert.get("model_type"), self.bert.get("hidden_act")) != ("bert", "gelu"):
            raise self._unsupported(f"it is {self.bert.get('model_type')} with {self.bert.get('hidden_act')}")

        pooling = self._config(folders["Pooling"], "config.json")
        modes = [name for name, is_on in pooling.items() if name.startswith("pooling_mode_") and is_on]
        if len(modes) != 1 or modes[0] not in POOLINGS:
            raise self._unsupported(f"it pools by {modes}")
        self.pools_first_token = modes == ["pooling_mode_cls_token"]

        self.dimensions: int = self.bert["hidden_size"]
        self.dense_activations: dict[str, str] = {}  # by folder, in the order of the layers
        for folder in (folder for kind, folder in modules if kind == "Dense"):
            dense = self._config(folder, "config.json")
            self.dimensions = dense["out_features"]
            self.dense_activations[folder] = dense["activation_function"].rpartition(".")[2]
            if self.dense_activations[folder] not in DENSE_ACTIVATIONS:
                raise self._unsupported(f"it has a {self.dense_activations[folder]} layer")

    def tokenizer(self) -> Path:
        return self._path(self.bert_folder, "tokenizer.json")

    def weights(self, folder: str) -> Path:
        return self._path(folder, WEIGHTS)

    def _config(self, folder: str, name: str) -> Any:
        path = self._path(folder, name)
        try:
            return orjson.loads(path.read_bytes())
        except orjson.JSONDecodeError as error:
            raise UserError(f"{path} is not JSON: {error}") from error

    def _path(self, folder: str, name: str) -> Path:
        relative = Path(folder, name)
        if not Path(self._model).is_dir():
            return _from_hub(self._model, relative.as_posix())
        if not (self._model / relative).is_file():
            raise UserError(f"{self._model} has no {relative}: it must hold a sentence-transformers model")
        return self._model / relative

    def _unsupported(self, reason: str) -> UserError:
        return UserError(f"The encoder {self._model} is not supported, as {reason}: use a BERT sentence encoder")


def _from_hub(model: str, name: str) -> Path:
    import huggingface_hub

    try:
        # The download function would ask the hub for a newer revision first.
        cached = huggingface_hub.try_to_load_from_cache(model, name)
        return Path(cached if isinstance(cached, str) else huggingface_hub.hf_hub_download(model, name))
    except Exception as error:
        raise UserError(
            f"Could not download {name} of the sentence encoder {model} ({type(error).__name__}): "
            "check its name and your connection to Hugging Face, or give a folder that holds the model"
        ) from error
