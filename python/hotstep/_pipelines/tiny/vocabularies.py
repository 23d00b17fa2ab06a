"""Real tokenizer classes with a token per byte or character."""

import json
import string
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tokenizers
import transformers

from hotstep._versions import release

# Version 5 takes a vocabulary. Version 4 takes files, or a whole tokenizer.
_TAKES_VOCABULARY = release(transformers.__version__) >= (5,)
_BYTES = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())  # Its order differs between processes.
_CHAT_TEMPLATE = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{{ turn.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def clip() -> Any:
    vocab = _numbered([*_BYTES, *(f"{byte}</w>" for byte in _BYTES), "<|startoftext|>", "<|endoftext|>"])
    return _without_merges(transformers.CLIPTokenizer, vocab, model_max_length=77)


def qwen() -> Any:
    turn_marks = ["<|im_start|>", "<|im_end|>"]
    vocab = _numbered([*_BYTES, "<|endoftext|>", *turn_marks])
    special = {"extra_special_tokens" if _TAKES_VOCABULARY else "additional_special_tokens": turn_marks}
    return _without_merges(transformers.Qwen2Tokenizer, vocab, **special, chat_template=_CHAT_TEMPLATE)


def t5() -> Any:
    pieces = ["<pad>", "</s>", "<unk>", "▁", *string.ascii_letters, *string.digits, *string.punctuation]
    vocab = [(piece, -1.0) for piece in pieces]
    options: dict[str, Any] = {"extra_ids": 0, "model_max_length": 512}
    if _TAKES_VOCABULARY:
        return transformers.T5Tokenizer(vocab=vocab, **options)
    whole = tokenizers.Tokenizer(tokenizers.models.Unigram(vocab, unk_id=pieces.index("<unk>")))
    whole.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    whole.post_processor = tokenizers.processors.TemplateProcessing(
        single="$A </s>", special_tokens=[("</s>", pieces.index("</s>"))]
    )
    return transformers.T5TokenizerFast(tokenizer_object=whole, **options)  # type: ignore[attr-defined]


def gemma() -> Any:
    vocab = _numbered(["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", "▁", *(f"<0x{byte:02X}>" for byte in range(256))])
    options: dict[str, Any] = {"add_bos_token": True, "model_max_length": 1024}
    if _TAKES_VOCABULARY:
        return transformers.GemmaTokenizer(vocab=vocab, **options)
    whole = tokenizers.Tokenizer(tokenizers.models.BPE(vocab, [], unk_token="<unk>", byte_fallback=True))
    whole.normalizer = tokenizers.normalizers.Replace(" ", "▁")
    return transformers.GemmaTokenizerFast(tokenizer_object=whole, **options)  # type: ignore[attr-defined]


def _without_merges(kind: Any, vocab: dict[str, int], **options: Any) -> Any:
    if _TAKES_VOCABULARY:
        return kind(vocab=vocab, **options)
    with tempfile.TemporaryDirectory() as folder:
        (vocab_file := Path(folder, "vocab.json")).write_text(json.dumps(vocab))
        (merges_file := Path(folder, "merges.txt")).touch()
        return kind(str(vocab_file), str(merges_file), **options)


def _numbered(tokens: Iterable[str]) -> dict[str, int]:
    return {token: number for number, token in enumerate(tokens)}
