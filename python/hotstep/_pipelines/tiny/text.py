"""Shallow text encoders, each returned with its tokenizer."""

from typing import Any

import transformers

from hotstep._pipelines.tiny import vocabularies
from hotstep._pipelines.tiny.sizes import HEAD_DIM, HEADS, TEXT_LAYERS, WIDTH
from hotstep._versions import release

_LAYER: dict[str, Any] = {"hidden_size": WIDTH, "intermediate_size": 2 * WIDTH, "num_attention_heads": HEADS}


def clip(suffix: str = "", *, projected: bool = False) -> dict[str, Any]:
    tokenizer = vocabularies.clip()
    config = transformers.CLIPTextConfig(**_stack(tokenizer), projection_dim=WIDTH)
    model = transformers.CLIPTextModelWithProjection if projected else transformers.CLIPTextModel
    return _components(tokenizer, model(config), suffix)


def t5(suffix: str, width: int = WIDTH) -> dict[str, Any]:
    tokenizer = vocabularies.t5()
    config = transformers.T5Config(**_t5_stack(tokenizer), d_model=width)
    return _components(tokenizer, transformers.T5EncoderModel(config), suffix)


def umt5() -> dict[str, Any]:
    tokenizer = vocabularies.t5()
    config = transformers.UMT5Config(**_t5_stack(tokenizer), d_model=WIDTH)
    return _components(tokenizer, transformers.UMT5EncoderModel(config))


def qwen3() -> dict[str, Any]:
    tokenizer = vocabularies.qwen()
    config = transformers.Qwen3Config(**_stack(tokenizer), num_key_value_heads=1, head_dim=HEAD_DIM)
    return _components(tokenizer, transformers.Qwen3ForCausalLM(config))


def qwen25_vl() -> dict[str, Any]:
    tokenizer = vocabularies.qwen()
    rope = {"rope_type": "default", "mrope_section": [2, 3, 3]}  # They add up to half a head.
    rope_name = "rope_parameters" if release(transformers.__version__) >= (5,) else "rope_scaling"
    text = {**_stack(tokenizer), "num_key_value_heads": 1, rope_name: rope}
    config = transformers.Qwen2_5_VLConfig(
        **{"text_config": text} if "text_config" in transformers.Qwen2_5_VLConfig.sub_configs else text,
        vision_config={**_LAYER, "depth": 1, "out_hidden_size": WIDTH, "fullatt_block_indexes": [0]},
    )
    return _components(tokenizer, transformers.Qwen2_5_VLForConditionalGeneration(config))


def gemma3() -> dict[str, Any]:
    tokenizer = vocabularies.gemma()
    config = transformers.Gemma3Config(
        text_config={**_stack(tokenizer), "num_key_value_heads": 1, "head_dim": HEAD_DIM},
        vision_config={**_LAYER, "num_hidden_layers": 1, "vision_use_head": False},
        mm_tokens_per_image=4,
    )
    return _components(tokenizer, transformers.Gemma3ForConditionalGeneration(config))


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


def _components(tokenizer: Any, encoder: Any, suffix: str = "") -> dict[str, Any]:
    return {f"tokenizer{suffix}": tokenizer, f"text_encoder{suffix}": encoder}
