"""Labels the parts of a pipeline, a module or a scheduler, without importing diffusers."""

import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from hotstep._capture.errors import CaptureError
from hotstep._capture.labels import Labels
from hotstep._capture.patches import Patches

PIPELINE_CALL = "pipeline_call"
SCHEDULER_STEP = "scheduler_step"
GENERATE_CALL = "generate"
GENERATE_STEP = "generate_step"
DENOISER_LABELS = ("transformer_forward", "unet_forward", "controlnet_forward")
PIPELINE_BASES = {
    "diffusers.pipelines.pipeline_utils": "DiffusionPipeline",
    "diffusers.modular_pipelines.modular_pipeline": "ModularPipeline",
}


def _is_module(value: Any) -> bool:
    import torch

    return isinstance(value, torch.nn.Module)


def _is_scheduler(value: Any) -> bool:
    return callable(getattr(value, "step", None)) and hasattr(value, "set_timesteps")


def is_pipeline(value: Any) -> bool:
    """A pipeline of the user's own counts too, if it is callable and has a scheduler."""
    bases = tuple(
        getattr(sys.modules[module], name) for module, name in PIPELINE_BASES.items() if module in sys.modules
    )
    return isinstance(value, bases) or (callable(value) and not _is_module(value) and hasattr(value, "scheduler"))


def is_optimizer(value: Any) -> bool:
    import torch

    return isinstance(value, torch.optim.Optimizer)


def _generates(model: Any) -> bool:
    return _is_module(model) and all(hasattr(model, name) for name in ("generate", "prepare_inputs_for_generation"))


def is_generate_method(value: Any) -> bool:
    return getattr(value, "__name__", "") == "generate" and _generates(getattr(value, "__self__", None))


def _uncompiled(module: Any) -> Any:
    return getattr(module, "_modules", {}).get("_orig_mod", module)


def denoiser_label(name: str, module: Any) -> str | None:
    """By the component's name or, for such as Stable Cascade's `prior`, its class."""
    kind = type(_uncompiled(module)).__name__.lower()
    for text in (name, kind if name in ("", "prior", "decoder", "model") else ""):
        for part in ("controlnet", "unet", "transformer"):
            if part in text and (text == name or hasattr(_uncompiled(module), "config")):
                return f"{part}_forward"
    return None


def _subclasses(base: Any) -> Iterator[type]:
    for subclass in base.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


class Annotator:
    def __init__(self, labels: Labels, patches: Patches) -> None:
        self._labels = labels
        self._patches = patches
        self._modules: dict[int, tuple[Any, str]] = {}  # Holding the module keeps its id from being reused.
        self._expected: dict[tuple[str, ...], str] = {}
        self._generating = threading.local()
        self.active = True

    def add(self, target: Any) -> None:
        if is_pipeline(target):
            self._patches.wrap_method(
                target, "__call__", lambda pipeline: self.pipeline_call(pipeline) if self.active else None
            )
            self._add_components(target)
            self._expected[(PIPELINE_CALL,)] = f"the {type(target).__name__} was not called"
        elif is_generate_method(target):
            self._add_generate(target.__self__)
            self._expected[(GENERATE_STEP,)] = "generate was not called, or ran a loop of its own"
        elif _is_module(target):
            if _generates(target):
                self._add_generate(target)
            label = denoiser_label("", target) or "module_forward"
            self._add_module(target, label)
            self._expected[(label,)] = "the module was not called, or only through .forward() or from compiled code"
        elif _is_scheduler(target):
            self._add_method(target, "step", SCHEDULER_STEP)
            self._expected[(SCHEDULER_STEP,)] = "the scheduler was not stepped, or only from compiled code"
        elif not is_optimizer(target):
            raise CaptureError(
                f"a {type(target).__name__} is no pipeline, nn.Module or scheduler, "
                "nor an optimizer or a model's generate; "
                " use hotstep.annotate"
            )

    def add_loaded_schedulers(self) -> None:
        """Gives steps to a sampling loop that uses a diffusers scheduler with no pipeline.

        Compiled code that steps a scheduler has guards on that method, so a process with any is left alone.
        """
        dynamo = sys.modules.get("torch._dynamo.utils")
        if dynamo is not None and dynamo.counters.get("stats", {}).get("unique_graphs", 0) > 0:
            return
        if (module := sys.modules.get("diffusers.schedulers.scheduling_utils")) is not None:
            for scheduler in _subclasses(module.SchedulerMixin):
                if "step" in vars(scheduler):
                    self._add_method(scheduler, "step", SCHEDULER_STEP)

    def missing(self, seen: Counter[str]) -> list[str]:
        absent = [(labels, why) for labels, why in self._expected.items() if not any(seen[label] for label in labels)]
        return [f"no {labels[0]} span was recorded: {why}" for labels, why in absent]

    def _span(self, label: str) -> AbstractContextManager[None] | None:
        return self._labels.span(label) if self.active else None

    def pipeline_call(self, pipeline: Any) -> AbstractContextManager[None]:
        """Components can be swapped or compiled between calls, so each call looks at them again."""
        denoisers = self._add_components(pipeline)
        hidden = "was called through .forward() or from compiled code" if denoisers else "was not recognised"
        self._expected[denoisers or DENOISER_LABELS] = f"the denoiser {hidden}; label it with hotstep.annotate"
        self._expected[(SCHEDULER_STEP,)] = "no scheduler was stepped outside compiled code, so steps are guessed"
        return self._labels.span(PIPELINE_CALL)

    def call_of(self, target: Any) -> AbstractContextManager[None]:
        return self._generate_call(target.__self__) if is_generate_method(target) else self.pipeline_call(target)

    def generate_call(self, model: Any) -> AbstractContextManager[None] | None:
        """A call inside another, as of a draft model, is part of that one's step."""
        return None if getattr(self._generating, "model", None) or not self.active else self._generate_call(model)

    @contextmanager
    def _generate_call(self, model: Any) -> Iterator[None]:
        # transformers may compile the model's call, but never this method, with which each token's step begins.
        self._patches.wrap_method(model, "prepare_inputs_for_generation", self._next_token)
        with self._labels.span(GENERATE_CALL), ExitStack() as self._generating.step:
            self._generating.model = id(model)
            try:
                yield
            finally:
                self._generating.model = None

    def _next_token(self, model: Any) -> None:
        if getattr(self._generating, "model", None) == id(model):
            self._generating.step.close()
            self._generating.step.enter_context(self._labels.span(GENERATE_STEP))

    def _add_generate(self, model: Any) -> None:
        """A PEFT model hands the loop to the model that it wraps."""
        self._patches.wrap_method(getattr(model, "get_base_model", lambda: model)(), "generate", self.generate_call)

    def _add_components(self, pipeline: Any) -> tuple[str, ...]:
        """Returns the labels of which a call must show at least one."""
        encodes_prompts = callable(getattr(type(pipeline), "encode_prompt", None))
        if encodes_prompts:
            self._add_method(pipeline, "encode_prompt", "encode_prompt")
        denoisers = set()
        for name, component in list(vars(pipeline).items()):
            if not _is_module(component):
                if "scheduler" in name and callable(getattr(component, "step", None)):
                    self._add_method(component, "step", SCHEDULER_STEP)
            elif label := denoiser_label(name, component):
                self._add_module(component, label)
                denoisers.add(label)
            elif "vae" in name or name == "movq":
                for method in ("encode", "decode"):
                    self._add_method(_uncompiled(component), method, f"vae_{method}")
            elif name.startswith("text_encoder") and not encodes_prompts:
                self._add_module(component, "encode_prompt")
        return tuple(sorted(denoisers - {"controlnet_forward"}))

    def _add_method(self, instance: Any, name: str, label: str) -> None:
        if callable(getattr(instance, name, None)):
            self._patches.wrap_method(instance, name, lambda _: self._span(label))

    def _add_module(self, module: Any, label: str) -> None:
        self._modules[id(module)] = (module, label)
        self._patches.wrap_method(module, "__call__", self._module_call)

    def _module_call(self, module: Any) -> AbstractContextManager[None] | None:
        entry = self._modules.get(id(module))
        return None if entry is None else self._span(entry[1])

    def release(self) -> None:
        self.active = False
        self._modules.clear()
