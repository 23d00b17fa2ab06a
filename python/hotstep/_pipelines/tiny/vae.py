"""Narrow autoencoders. They compress as much as the real ones, so a size gives as many latents as it really does."""

from typing import Any

import diffusers

_IMAGE = {
    "down_block_types": ("DownEncoderBlock2D",) * 4,
    "up_block_types": ("UpDecoderBlock2D",) * 4,
    "block_out_channels": (8, 8, 16, 16),
    "layers_per_block": 1,
    "norm_num_groups": 4,
    "sample_size": 64,
}
_CAUSAL = {"base_dim": 4, "num_res_blocks": 1}

LTX2_CHANNELS = 16


def four_channel(scaling: float) -> Any:
    return diffusers.AutoencoderKL(**_IMAGE, latent_channels=4, scaling_factor=scaling)


def sixteen_channel(scaling: float, shift: float) -> Any:
    return diffusers.AutoencoderKL(
        **_IMAGE,
        latent_channels=16,
        scaling_factor=scaling,
        shift_factor=shift,
        use_quant_conv=False,
        use_post_quant_conv=False,
    )


def flux2() -> Any:
    return diffusers.AutoencoderKLFlux2(**_IMAGE)


def qwenimage() -> Any:
    return diffusers.AutoencoderKLQwenImage(**_CAUSAL)


def wan() -> Any:
    return diffusers.AutoencoderKLWan(**_CAUSAL)


def ltx2_video() -> Any:
    return diffusers.AutoencoderKLLTX2Video(
        latent_channels=LTX2_CHANNELS,
        block_out_channels=(8, 16, 32, 64),
        decoder_block_out_channels=(8, 16, 32),
        layers_per_block=(1,) * 5,
        decoder_layers_per_block=(1,) * 4,
        decoder_causal=False,
        spatial_compression_ratio=32,
        temporal_compression_ratio=8,
    )


def ltx2_audio() -> Any:
    # The latents' statistics have base_channels entries, which must equal latent_channels * mel_bins / 4.
    return diffusers.AutoencoderKLLTX2Audio(
        base_channels=LTX2_CHANNELS, latent_channels=4, mel_bins=LTX2_CHANNELS, ch_mult=(1, 1, 1), num_res_blocks=1
    )
