"""Real pipeline classes with small random weights, built without a download. Importing this needs no torch."""

from importlib import import_module
from typing import Any

from hotstep._capture.errors import CaptureError
from hotstep._pipelines.catalog import Entry

DEFAULT_LAYERS = 2


def build(entry: Entry, layers: int | None = None) -> Any:
    """The entry's pipeline on the CPU, in float32 and eval mode, with the same weights every time."""
    if entry.tiny is None:
        raise ValueError(f"{entry.pipeline_class} has no tiny version")
    if layers is not None and layers < 1:
        raise ValueError(f"a tiny pipeline needs at least one layer, not {layers}")

    import diffusers
    import torch
    import transformers

    module, function = entry.tiny.split(":")
    builder = getattr(import_module(f"{__name__}.{module}"), function)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)  # torch.manual_seed would also reseed every GPU.
        try:
            components = builder(layers or DEFAULT_LAYERS)
        except AttributeError as error:
            if error.obj is not diffusers and error.obj is not transformers:
                raise
            library: Any = error.obj
            raise CaptureError(f"{library.__name__} {library.__version__} has no {error.name}; upgrade it") from None
    for component in components.values():
        if isinstance(component, torch.nn.Module):
            component.eval()
    return getattr(diffusers, entry.pipeline_class)(**components)
