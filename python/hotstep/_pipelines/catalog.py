"""The pipelines known by name. Adding one is one entry. Importing this needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Entry:
    pipeline_class: str  # Its name in diffusers.
    model: str
    call: Mapping[str, Any]  # Its arguments, but for the prompt, the steps, the output type and the generator.
    guidance: str = "guidance_scale"  # The argument that --guidance sets.
    tiny: str | None = None  # The function in `tiny/` that builds it, as "module:function".
    tiny_call: Mapping[str, Any] = field(default_factory=dict)  # What replaces parts of `call` for that one.


_TINY_IMAGE = {"height": 64, "width": 64}
_TINY_VIDEO = {**_TINY_IMAGE, "num_frames": 9}
_TINY_TEXT = {"max_sequence_length": 96}

CATALOG: dict[str, Entry] = {
    "flux": Entry(
        "FluxPipeline",
        "black-forest-labs/FLUX.1-dev",
        {"height": 1024, "width": 1024, "guidance_scale": 3.5},
        tiny="image:flux",
        tiny_call={**_TINY_IMAGE, **_TINY_TEXT},
    ),
    "flux2": Entry(
        "Flux2KleinPipeline",
        "black-forest-labs/FLUX.2-klein-base-9B",
        {"height": 1024, "width": 1024, "guidance_scale": 3.5},
        tiny="image:flux2",
        tiny_call={**_TINY_IMAGE, **_TINY_TEXT, "text_encoder_out_layers": (0, 1, 2)},
    ),
    "wan": Entry(
        "WanPipeline",
        "Wan-AI/Wan2.1-T2V-14B-Diffusers",
        {"height": 480, "width": 832, "num_frames": 81, "guidance_scale": 5.0},
        tiny="video:wan",
        tiny_call={**_TINY_VIDEO, **_TINY_TEXT},
    ),
    "ltx2": Entry(
        "LTX2Pipeline",
        "Lightricks/LTX-2",
        {"height": 512, "width": 768, "num_frames": 121, "guidance_scale": 4.0},
        tiny="video:ltx2",
        tiny_call={**_TINY_VIDEO, **_TINY_TEXT},
    ),
    "qwenimage": Entry(
        "QwenImagePipeline",
        "Qwen/Qwen-Image",
        # Without a negative prompt it ignores true_cfg_scale.
        {"height": 1024, "width": 1024, "true_cfg_scale": 4.0, "negative_prompt": "blurry, washed out"},
        guidance="true_cfg_scale",
        tiny="image:qwenimage",
        tiny_call=_TINY_IMAGE,  # A length limit would keep its system prompt and cut the user's.
    ),
    "sd3": Entry(
        "StableDiffusion3Pipeline",
        "stabilityai/stable-diffusion-3.5-medium",
        {"height": 1024, "width": 1024, "guidance_scale": 4.5},
        tiny="image:sd3",
        tiny_call={**_TINY_IMAGE, **_TINY_TEXT},
    ),
    "sdxl": Entry(
        "StableDiffusionXLPipeline",
        "stabilityai/stable-diffusion-xl-base-1.0",
        {"height": 1024, "width": 1024, "guidance_scale": 5.0},
        tiny="unet:sdxl",
        tiny_call=_TINY_IMAGE,
    ),
    "sd15": Entry(
        "StableDiffusionPipeline",
        "stable-diffusion-v1-5/stable-diffusion-v1-5",
        {"height": 512, "width": 512, "guidance_scale": 7.5},
        tiny="unet:sd15",
        tiny_call=_TINY_IMAGE,
    ),
}
