"""A sentence encoder's tokenizer, set up as sentence-transformers would."""

from pathlib import Path

from tokenizers import Tokenizer, Truncation, normalizers

from messages.errors import UserError
from serving.text.encoder_config import EncoderConfig


class EncoderTokenizer:
    def __init__(self, path: Path, config: EncoderConfig, prompt: str, max_tokens: int) -> None:
        self._prompt = prompt
        tokenizer, max_tokens = Tokenizer.from_file(str(path)), min(max_tokens, config.max_tokens)
        tokenizer.padding = None
        tokenizer.truncation = Truncation(max_length=max_tokens, direction=config.tokenizer.truncation_side)
        _set_normalizer(tokenizer, config)
        self._tokenizer = tokenizer.compile()

        alone, bare = (self._tokenizer.encode(prompt, add_special_tokens=added).ids for added in (True, False))
        if len(alone) >= max_tokens:
            raise UserError(f"The prefix fills all {max_tokens} tokens that are read: shorten training.text.prefix")
        # The opening [CLS] counts as part of the prompt, and the closing [SEP] does not.
        self.prompt_tokens = len(alone) - (alone[-len(bare) :] != bare) if prompt else 0

    def ids(self, text: str) -> list[int]:
        return self._tokenizer.encode(self._prompt + text).ids


def _set_normalizer(tokenizer: Tokenizer, config: EncoderConfig) -> None:
    normalizer, stated = tokenizer.normalizer, config.tokenizer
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
        tokenizer.normalizer = normalizers.Sequence([normalizers.Lowercase(), *own])
