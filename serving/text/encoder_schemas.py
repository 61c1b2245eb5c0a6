"""What the config files of a sentence-transformers model may say.

A field's type holds only the values that are honoured. In the files that belong to sentence-transformers itself an
unknown field is refused too, since it may change the vectors.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

Count = Annotated[int, Meta(ge=1)]
PoolingMode = Literal["cls", "mean"]


class Module(Struct):
    type: str
    path: str


class ModelConfig(Struct, forbid_unknown_fields=True):
    model_type: Literal["SentenceTransformer"] = "SentenceTransformer"
    prompts: dict[str, str | None] = {}
    default_prompt_name: str | None = None
    truncate_dim: Count | None = None
    similarity_fn_name: str = ""
    requirements: Any = None
    saved_by: Any = field(name="__version__", default=None)


class TextModality(Struct, forbid_unknown_fields=True):
    method: Literal["forward"]
    method_output_name: Literal["last_hidden_state"]


class TransformerConfig(Struct, forbid_unknown_fields=True):
    max_seq_length: Count | None = None
    do_lower_case: bool = False
    transformer_task: Literal["feature-extraction"] = "feature-extraction"
    modality_config: dict[Literal["text"], TextModality] = {}
    module_output_name: Literal["token_embeddings"] = "token_embeddings"
    unpad_inputs: bool = False


class PoolingConfig(Struct, forbid_unknown_fields=True):
    pooling_mode: PoolingMode | tuple[PoolingMode] | None = None
    include_prompt: bool = True
    embedding_dimension: int = 0
    # Before sentence-transformers 5.4:
    pooling_mode_cls_token: bool = False
    pooling_mode_mean_tokens: bool = False
    word_embedding_dimension: int = 0


class NormalizeConfig(Struct, forbid_unknown_fields=True):
    module_input_name: Literal["sentence_embedding"] = "sentence_embedding"
    module_output_name: Literal["sentence_embedding"] = "sentence_embedding"


class DenseConfig(Struct, forbid_unknown_fields=True):
    in_features: Count
    out_features: Count
    bias: bool = True
    activation_function: Literal[
        "torch.nn.modules.activation.Tanh", "torch.nn.Tanh", "torch.nn.modules.linear.Identity", "torch.nn.Identity"
    ] = "torch.nn.Tanh"
    use_residual: bool = False
    module_input_name: Literal["sentence_embedding"] = "sentence_embedding"
    module_output_name: Literal["sentence_embedding"] = "sentence_embedding"


class BertConfig(Struct):
    model_type: Literal["bert"]
    hidden_size: Count
    num_hidden_layers: int
    num_attention_heads: Count = 12
    max_position_embeddings: Count = 512
    layer_norm_eps: float = 1e-12
    hidden_act: Literal["gelu"] = "gelu"
    position_embedding_type: Literal["absolute"] = "absolute"
    is_decoder: bool = False


class TokenizerConfig(Struct):
    tokenizer_class: str = "BertTokenizer"
    model_max_length: float = float("inf")  # "no limit" is saved as 10^30
    truncation_side: Literal["left", "right"] = "right"
    do_lower_case: bool | None = None
    strip_accents: bool | None = None
    tokenize_chinese_chars: bool | None = None
