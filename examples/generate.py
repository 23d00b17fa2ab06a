"""A generation script with one common fault. docs/walkthrough.md finds it."""

import gc
from typing import Any

from tiny_pipeline import build_pipeline, generate


def save_memory(pipeline: Any, step: int, timestep: Any, tensors: dict[str, Any]) -> dict[str, Any]:
    gc.collect()
    return tensors


pipeline = build_pipeline()
for _ in range(2):  # The first call warms up.
    generate(pipeline, steps=8, size=64, callback_on_step_end=save_memory)
