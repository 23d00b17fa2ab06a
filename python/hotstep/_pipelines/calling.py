"""The arguments of a pipeline's call, and the numbers in its result."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from hotstep._capture.errors import CaptureError
from hotstep._pipelines.catalog import CATALOG
from hotstep._pipelines.set_up import SetUp


def call_arguments(set_up: SetUp, pipe: Any) -> dict[str, Any]:
    """All but the generator, which each call needs anew."""
    accepted = inspect.signature(pipe.__call__).parameters
    takes_any = any(one.kind is one.VAR_KEYWORD for one in accepted.values())
    entry = CATALOG.get(str(set_up.name))
    usual = {} if entry is None else {**entry.call, **(entry.tiny_call if set_up.tiny else {})}
    arguments = {key: value for key, value in usual.items() if key in accepted}
    given = {key: getattr(set_up, key) for key in ("negative_prompt", "height", "width", "num_frames")}
    given["guidance_scale" if entry is None else entry.guidance] = set_up.guidance
    for key, value in given.items():
        if value is not None and key not in accepted:
            raise CaptureError(f"a {type(pipe).__name__} takes no {key}")
        if value is not None:
            arguments[key] = value
    if "prompt" in accepted or takes_any:
        arguments["prompt"] = set_up.prompt
    if "batch_size" in accepted:
        arguments["batch_size"] = set_up.batch_size
    elif set_up.batch_size > 1:
        texts = arguments.keys() & {"prompt", "negative_prompt"}
        arguments |= {key: [arguments[key]] * set_up.batch_size for key in texts}
    if not set_up.full_decode:
        arguments["output_type"] = "latent"
    return arguments | {"num_inference_steps": set_up.num_steps}


def usual_steps(pipe: Any) -> int | None:
    parameter = inspect.signature(pipe.__call__).parameters.get("num_inference_steps")
    return parameter.default if parameter is not None and isinstance(parameter.default, int) else None


def generator(set_up: SetUp, device: str) -> Any:
    """A generator on the host would add a copy of the noise, which the report would then find."""
    return torch.Generator(device if device.startswith(("cuda", "xpu")) else "cpu").manual_seed(set_up.seed)


def numbers_in(output: Any) -> Any:
    """One flat array. Pixels count from 0 to 1."""
    if isinstance(output, torch.Tensor):
        return output.detach().float().cpu().numpy().ravel()
    if isinstance(output, Mapping | list | tuple):
        parts = [numbers_in(part) for part in (output.values() if isinstance(output, Mapping) else output)]
        return np.concatenate([np.zeros(0, np.float32), *parts])
    if hasattr(output, "getpixel"):
        return np.asarray(output, np.float32).ravel() / 255
    return output.astype(np.float32).ravel() if isinstance(output, np.ndarray) else np.zeros(0, np.float32)


def difference(first: Any, second: Any) -> dict[str, Any]:
    if first.shape != second.shape or first.size == 0:
        return {"unknown_because": "the outputs differ in size" if first.size else "the output holds no numbers"}
    if not (np.isfinite(first).all() and np.isfinite(second).all()):
        return {"unknown_because": "an output holds NaN or infinity"}
    return {"largest_difference": float(np.abs(first - second).max()), "largest_value": float(np.abs(first).max())}
