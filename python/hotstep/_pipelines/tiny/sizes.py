"""The sizes on which a tiny pipeline's components have to agree."""

HEADS = 2
HEAD_DIM = 16
WIDTH = HEADS * HEAD_DIM
TEXT_LAYERS = 2

ATTENTION = {"num_attention_heads": HEADS, "attention_head_dim": HEAD_DIM}
