"""Records a tiny random-weight Flux pipeline on the CPU: `python tiny_pipeline.py trace.json.gz`."""

import sys
from pathlib import Path
from typing import Any

import diffusers
import torch
from torch.profiler import ProfilerActivity, profile

WIDTH = 32


def build_pipeline(heads: int = 2, layers: tuple[int, int] = (2, 4)) -> Any:
    torch.manual_seed(0)
    transformer = diffusers.FluxTransformer2DModel(
        in_channels=4,
        num_layers=layers[0],
        num_single_layers=layers[1],
        attention_head_dim=16,
        num_attention_heads=heads,
        joint_attention_dim=WIDTH,
        pooled_projection_dim=WIDTH,
        axes_dims_rope=(4, 4, 8),
    )
    vae = diffusers.AutoencoderKL(block_out_channels=(8,), latent_channels=1, norm_num_groups=1, shift_factor=0.0)
    pipeline = diffusers.FluxPipeline(
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
        transformer=transformer,
        vae=vae,
        text_encoder=None,
        text_encoder_2=None,
        tokenizer=None,
        tokenizer_2=None,
    )
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def generate(pipeline: Any, steps: int = 4, size: int = 32, **options: Any) -> None:
    pipeline(
        prompt_embeds=torch.randn(1, 8, WIDTH),
        pooled_prompt_embeds=torch.randn(1, WIDTH),
        num_inference_steps=steps,
        height=size,
        width=size,
        **options,
    )


def record(path: Path) -> None:
    pipeline = build_pipeline()
    generate(pipeline)  # The first call warms up.
    with profile(
        activities=[ProfilerActivity.CPU], with_stack=True, record_shapes=True, profile_memory=True
    ) as profiler:
        generate(pipeline)
    path.parent.mkdir(parents=True, exist_ok=True)
    profiler.export_chrome_trace(str(path))


if __name__ == "__main__":
    record(Path(sys.argv[1]))
