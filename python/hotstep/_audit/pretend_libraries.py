"""Brings what diffusers, transformers and accelerate know of the device in line with the pretence, and back again."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from hotstep._capture.imports import when_imported
from hotstep._capture.patches import Patches

# Libraries that remember whether there is a GPU.
CACHING_MODULES = ("diffusers.utils.torch_utils", "transformers.utils.import_utils", "accelerate.utils.environment")


def _forget_cached_answers() -> None:
    for module in filter(None, map(sys.modules.get, CACHING_MODULES)):
        classes = [one for one in vars(module).values() if isinstance(one, type) and one.__module__ == module.__name__]
        for name, stored in [item for owner in (module, *classes) for item in vars(owner).items()]:
            value = getattr(stored, "__func__", stored)
            if any(word in name for word in ("cuda", "gpu", "device")) and hasattr(value, "cache_clear"):
                value.cache_clear()


@contextlib.contextmanager
def believing() -> Iterator[None]:
    patches = Patches()

    def skip_hub_kernels(module: Any) -> None:
        """transformers would swap layers for downloaded CUDA code."""
        patches.put(module, "_kernels_kernelize", lambda model, **_: model)

    loading = sys.modules.get("diffusers.pipelines.pipeline_utils")
    if device_maps := getattr(loading, "SUPPORTED_DEVICE_MAP", None):  # Worked out on import.
        patches.put(loading, "SUPPORTED_DEVICE_MAP", [*device_maps, "cuda"])
    stop_waiting = when_imported("transformers.integrations.hub_kernels", skip_hub_kernels)
    _forget_cached_answers()
    try:
        yield
    finally:
        stop_waiting()
        patches.undo()
        _forget_cached_answers()
