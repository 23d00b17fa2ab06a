"""Tokenizers with a token per byte or character, each returned with its shallow text encoder."""

import string
from collections.abc import Iterable
from typing import Any

import transformers
from tokenizers.pre_tokenizers import ByteLevel

from hotstep._pipelines.tiny.sizes import HEAD_DIM, HEADS, TEXT_LAYERS, WIDTH

_BYTES = sorted(ByteLevel.alphabet())  # Its order differs between processes.
_LAYER: dict[str, Any] = {"hidden_size": WIDTH, "intermediate_size": 2 * WIDTH, "num_attention_heads": HEADS}
_CHAT_TEMPLATE = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{{ turn.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def clip(suffix: str = "", *, projected: bool = False) -> dict[str, Any]:
    vocab = _numbered([*_BYTES, *(f"{byte}</w>" for byte in _BYTES), "<|startoftext|>", "<|endoftext|>"])
    tokenizer = transformers.CLIPTokenizer(vocab=vocab, model_max_length=77)
    config = transformers.CLIPTextConfig(**_stack(tokenizer), projection_dim=WIDTH)
    model = transformers.CLIPTextModelWithProjection if projected else transformers.CLIPTextModel
    return _components(tokenizer, model(config), suffix)


def t5(suffix: str, width: int = WIDTH) -> dict[str, Any]:
    tokenizer = _t5_tokenizer()
    config = transformers.T5Config(**_t5_stack(tokenizer), d_model=width)
    return _components(tokenizer, transformers.T5EncoderModel(config), suffix)


def umt5() -> dict[str, Any]:
    tokenizer = _t5_tokenizer()
    config = transformers.UMT5Config(**_t5_stack(tokenizer), d_model=WIDTH)
    return _components(tokenizer, transformers.UMT5EncoderModel(config))


def qwen3() -> dict[str, Any]:
    tokenizer = _qwen_tokenizer()
    config = transformers.Qwen3Config(**_stack(tokenizer), num_key_value_heads=1, head_dim=HEAD_DIM)
    return _components(tokenizer, transformers.Qwen3ForCausalLM(config))


def qwen25_vl() -> dict[str, Any]:
    tokenizer = _qwen_tokenizer()
    rope = {"rope_type": "default", "mrope_section": [2, 3, 3]}  # They add up to half a head.
    config = transformers.Qwen2_5_VLConfig(
        text_config={**_stack(tokenizer), "num_key_value_heads": 1, "rope_parameters": rope},
        vision_config={**_LAYER, "depth": 1, "out_hidden_size": WIDTH, "fullatt_block_indexes": [0]},
    )
    return _components(tokenizer, transformers.Qwen2_5_VLForConditionalGeneration(config))


def gemma3() -> dict[str, Any]:
    vocab = _numbered(["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", "▁", *(f"<0x{byte:02X}>" for byte in range(256))])
    tokenizer = transformers.GemmaTokenizer(vocab=vocab, add_bos_token=True, model_max_length=1024)
    config = transformers.Gemma3Config(
        text_config={**_stack(tokenizer), "num_key_value_heads": 1, "head_dim": HEAD_DIM},
        vision_config={**_LAYER, "num_hidden_layers": 1, "vision_use_head": False},
        mm_tokens_per_image=4,
    )
    return _components(tokenizer, transformers.Gemma3ForConditionalGeneration(config))


def _t5_tokenizer() -> Any:
    pieces = ["<pad>", "</s>", "<unk>", "▁", *string.ascii_letters, *string.digits, *string.punctuation]
    return transformers.T5Tokenizer(vocab=[(piece, -1.0) for piece in pieces], extra_ids=0, model_max_length=512)


def _qwen_tokenizer() -> Any:
    turn_marks = ["<|im_start|>", "<|im_end|>"]
    vocab = _numbered([*_BYTES, "<|endoftext|>", *turn_marks])
    return transformers.Qwen2Tokenizer(vocab=vocab, extra_special_tokens=turn_marks, chat_template=_CHAT_TEMPLATE)


def _stack(tokenizer: Any) -> dict[str, Any]:
    tokens = {name: getattr(tokenizer, name) for name in ("bos_token_id", "eos_token_id", "pad_token_id")}
    return {**_LAYER, **tokens, "num_hidden_layers": TEXT_LAYERS, "vocab_size": len(tokenizer)}


def _t5_stack(tokenizer: Any) -> dict[str, Any]:
    return {
        "vocab_size": len(tokenizer),
        "d_kv": HEAD_DIM,
        "d_ff": 2 * WIDTH,
        "num_heads": HEADS,
        "num_layers": TEXT_LAYERS,
        "feed_forward_proj": "gated-gelu",
    }


def _numbered(tokens: Iterable[str]) -> dict[str, int]:
    return {token: number for number, token in enumerate(tokens)}


def _components(tokenizer: Any, encoder: Any, suffix: str = "") -> dict[str, Any]:
    return {f"tokenizer{suffix}": tokenizer, f"text_encoder{suffix}": encoder}
