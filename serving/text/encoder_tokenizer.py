"""A sentence encoder's tokenizer, set up as sentence-transformers would."""

from pathlib import Path

from tokenizers import Tokenizer, normalizers

from messages.errors import UserError
from serving.text.encoder_config import EncoderConfig


class EncoderTokenizer:
    def __init__(self, path: Path, config: EncoderConfig, prompt: str, max_tokens: int) -> None:
        self._prompt = prompt
        self._tokenizer = Tokenizer.from_file(str(path))
        self._tokenizer.no_padding()
        max_tokens = min(max_tokens, config.max_tokens)
        self._tokenizer.enable_truncation(max_tokens, direction=config.tokenizer.truncation_side)
        self._set_normalizer(config)

        alone = self._tokenizer.encode(prompt)
        if len(alone.ids) >= max_tokens:
            raise UserError(f"The prefix fills all {max_tokens} tokens that are read: shorten training.text.prefix")
        # The opening [CLS] counts as part of the prompt, and the closing [SEP] does not.
        self.prompt_tokens: int = len(alone.ids) - sum(alone.special_tokens_mask[-1:]) if prompt else 0

    def ids(self, text: str) -> list[int]:
        ids: list[int] = self._tokenizer.encode(self._prompt + text).ids
        return ids

    def _set_normalizer(self, config: EncoderConfig) -> None:
        normalizer, stated = self._tokenizer.normalizer, config.tokenizer
        # For BERT's own tokenizer class, tokenizer_config.json overrules tokenizer.json.
        if isinstance(normalizer, normalizers.BertNormalizer) and stated.tokenizer_class.startswith("BertTokenizer"):
            options = {
                "lowercase": stated.do_lower_case,
                "strip_accents": stated.strip_accents,
                "handle_chinese_chars": stated.tokenize_chinese_chars,
            }
            for name, value in options.items():
                if value is not None:
                    setattr(normalizer, name, value)
        if config.transformer.do_lower_case:
            own = [] if normalizer is None else [normalizer]
            self._tokenizer.normalizer = normalizers.Sequence([normalizers.Lowercase(), *own])
