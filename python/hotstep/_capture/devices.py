"""Which device a run uses, and what the profiler must be asked for on it."""

import contextlib
import platform
from dataclasses import dataclass
from typing import Any

from hotstep._capture.errors import CaptureError

# In order of preference. ROCm builds of torch call their device "cuda". MPS has no activity to record.
ACTIVITIES = {"cuda": "CUDA", "xpu": "XPU", "hpu": "HPU", "mps": None}


def _backend(kind: str) -> Any:
    import torch

    return getattr(torch, kind, None)


def _is_available(kind: str) -> bool:
    import torch

    backend = torch.backends.mps if kind == "mps" else _backend(kind)  # An older torch.mps cannot tell.
    return bool(getattr(backend, "is_available", lambda: False)())


@dataclass(frozen=True)
class Device:
    kind: str

    @property
    def profiles_once(self) -> bool:
        """Gaudi's profiler works once in a process."""
        return self.kind == "hpu"

    def activities(self) -> list[Any]:
        import torch
        from torch.profiler import ProfilerActivity

        name = ACTIVITIES.get(self.kind)
        if name is not None and not hasattr(ProfilerActivity, name):
            raise CaptureError(f"torch {torch.__version__} cannot profile {self.kind}; upgrade it, or pass device cpu")
        return [getattr(ProfilerActivity, one) for one in ("CPU", name) if one is not None]

    def settings(self, *, all_threads: bool) -> tuple[Any, bool]:
        """The profiler's experimental settings, and whether they do cover all threads, which an older torch cannot."""
        import torch

        make: Any = torch._C._profiler._ExperimentalConfig
        sync_events = self.kind == "cuda"
        with contextlib.suppress(TypeError):
            return make(enable_cuda_sync_events=sync_events, profile_all_threads=all_threads), all_threads
        return make(enable_cuda_sync_events=sync_events), False

    def synchronize(self) -> None:
        backend = _backend(self.kind)
        if self.kind != "cpu" and getattr(backend, "is_initialized", lambda: True)():
            backend.synchronize()

    def describe(self) -> dict[str, str | None]:
        import torch

        if self.kind == "cpu":
            return {"type": "cpu", "name": platform.machine()}
        name = None
        with contextlib.suppress(RuntimeError, AttributeError):  # A failed run can leave the device unusable.
            name = _backend(self.kind).get_device_name()
        return {"type": "rocm" if self.kind == "cuda" and torch.version.hip else self.kind, "name": name}


def choose(requested: str | None) -> Device:
    """Where the weights lie says nothing: an offloaded pipeline keeps them on the CPU."""
    if requested is None:
        return Device(next(filter(_is_available, ACTIVITIES), "cpu"))
    kind = requested.partition(":")[0].replace("rocm", "cuda")
    if kind != "cpu" and not _is_available(kind):
        hint = "; import habana_frameworks.torch first" if kind == "hpu" else ""
        raise CaptureError(f"device {requested} is not available to this torch{hint}")
    return Device(kind)
