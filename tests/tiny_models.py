"""Real diffusers classes with tiny random weights."""

import diffusers
import torch
from diffusers.modular_pipelines import SequentialPipelineBlocks
from tiny_pipeline import WIDTH, build_pipeline


def unet():
    return diffusers.UNet2DConditionModel(
        block_out_channels=(8, 8),
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        layers_per_block=1,
        cross_attention_dim=8,
        attention_head_dim=2,
        norm_num_groups=2,
        sample_size=8,
    )


def stable_diffusion(*, scheduler=None, controlnet=False):
    parts = dict.fromkeys(("text_encoder", "tokenizer", "safety_checker", "feature_extractor")) | {
        "unet": unet(),
        "vae": diffusers.AutoencoderKL(block_out_channels=(8,), norm_num_groups=2),
        "scheduler": scheduler or diffusers.DDIMScheduler(steps_offset=1, clip_sample=False),
        "requires_safety_checker": False,
    }
    if not controlnet:
        return diffusers.StableDiffusionPipeline(**parts)
    parts["controlnet"] = diffusers.ControlNetModel.from_unet(parts["unet"], conditioning_embedding_out_channels=(4,))
    return diffusers.StableDiffusionControlNetImg2ImgPipeline(**parts)


def image_inputs(pipe):
    inputs = {
        "prompt_embeds": torch.ones(1, 2, 8),
        "negative_prompt_embeds": torch.zeros(1, 2, 8),
        "num_inference_steps": 3,
        "generator": torch.Generator().manual_seed(0),
        "output_type": "pt",
    }
    if hasattr(pipe, "controlnet"):
        inputs |= {"image": torch.ones(1, 3, 8, 8), "control_image": torch.ones(1, 3, 8, 8), "strength": 1.0}
    return inputs


def modular_flux():
    blocks = diffusers.FluxAutoBlocks().get_workflow("text2image").sub_blocks
    without_text = {name: block for name, block in blocks.items() if name != "text_encoder"}
    pipe = SequentialPipelineBlocks.from_blocks_dict(without_text).init_pipeline()
    parts = build_pipeline()
    pipe.update_components(transformer=parts.transformer, scheduler=parts.scheduler, vae=parts.vae)
    embeds = {"prompt_embeds": torch.ones(1, 8, WIDTH), "pooled_prompt_embeds": torch.ones(1, WIDTH)}
    return pipe, embeds | {"num_inference_steps": 3, "height": 32, "width": 32}
