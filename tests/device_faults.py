"""Runs with a fault on the device, the same runs once it is fixed, and look-alikes."""

from programs import blocks, both, pipeline, pipeline_call
from simulation import Run

HALF_GEMM = "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n"
HALF_CONV, FLOAT_CONV = (f"sm90_xmma_fprop_implicit_gemm_{types}_nhwc" for types in ("bf16bf16", "f32f32_tf32f32"))


def denoiser(*hooks, **options):
    return pipeline(model=both(lambda run, step: blocks(run), *hooks), **options)


def scores(run, step, between=None):
    run.compute("aten::bmm", 500)
    run.compute("aten::mul", 700)
    run.compute("aten::_softmax", 900)
    if between:
        run.compute(between, 100)
    run.compute("aten::bmm", 500)


def math_attention(run, step):
    with run.op("aten::scaled_dot_product_attention"), run.op("aten::_scaled_dot_product_attention_math"):
        scores(run, step)


def fused_attention(run, step):
    run.compute("aten::_flash_attention_forward", 1000)


def convolution(*kernels, op="aten::cudnn_convolution"):
    def hook(run, step):
        with run.op("aten::convolution"), run.op(op):
            for name, duration in kernels:
                run.launch(name, duration)

    return hook


def search(candidates):
    def hook(run, step):
        with run.op("aten::convolution"), run.op("aten::cudnn_convolution"):
            for number in range(candidates):
                run.launch(f"{HALF_CONV}_{number}", 3000)
                run.synchronize_event(run.record_event())
            run.launch(HALF_CONV, 1000)

    return hook


def plans(steps):
    def hook(run, step):
        with run.op("aten::_cudnn_attention_forward"):
            run.work(60_000 if step in steps else 20)
            run.launch("cudnn_generated_sdpa", 400)

    return hook


def lora(*, merged=False, trains=False):
    def hook(run, step):
        with run.frame("peft/tuners/lora/layer.py(700): forward"):
            for number, duration in enumerate([900] if merged else [900, 300, 300]):
                with run.frame(f"nn.Module: Linear_{number}"):
                    run.compute("aten::mm", duration)
        if trains:
            run.compute("autograd::engine::evaluate_function: MmBackward0", 100)

    return hook


def decode(kernel=HALF_CONV, duration=3000, steps=None):
    def hook(run, step):
        if steps is None or step in steps:
            with run.frame("net/autoencoder.py(30): decode"):
                run.compute("aten::conv2d", duration, kernel=kernel)

    return hook


def typed(denoiser_kernel, vae_kernel, duration):
    return pipeline(
        model=lambda run, step: run.compute("aten::mm", 5000, kernel=denoiser_kernel),
        after=decode(vae_kernel, duration),
    )


def holding(gibibytes, size=24 << 30):
    run = Run()
    run.metadata["deviceProperties"][0]["totalGlobalMem"] = size
    pipeline_call(run, before=lambda run, step: run.allocate(gibibytes << 30))
    return run.finish()


PLAIN = convolution((HALF_CONV, 1000))
UNFOLDED = convolution(("vol2col_kernel", 3000), (HALF_GEMM, 1000), op="aten::slow_conv_dilated3d")
CONVERTING = convolution(("nchwToNhwcKernel<half>", 400), (HALF_CONV, 1000), ("nhwcToNchwKernel<half>", 400))

# For each rule: a faulty run, and the run after its fix.
FIXES = {
    ("unfused-attention", "math"): (lambda: denoiser(math_attention), lambda: denoiser(fused_attention)),
    ("unfused-attention", "written out"): (lambda: denoiser(scores), lambda: denoiser(fused_attention)),
    ("fallback-convolution", "unfolded"): (lambda: denoiser(UNFOLDED), lambda: denoiser(PLAIN)),
    ("layout-copies", "cudnn"): (lambda: denoiser(CONVERTING), lambda: denoiser(PLAIN)),
    ("kernel-search", "convolution"): (lambda: pipeline(after=search(5)), lambda: pipeline(after=search(0))),
    ("kernel-search", "attention"): (lambda: denoiser(plans(range(4))), lambda: denoiser(plans(()))),
    ("unmerged-lora", "peft"): (lambda: denoiser(lora()), lambda: denoiser(lora(merged=True))),
    ("vae-in-loop", "previews"): (lambda: pipeline(tail=decode()), pipeline),
    ("float32-phase", "vae"): (lambda: typed(HALF_GEMM, FLOAT_CONV, 8000), lambda: typed(HALF_GEMM, HALF_CONV, 4000)),
}
CASES = {
    "unfused-attention": ({}, {"a router": lambda: denoiser(lambda run, step: scores(run, step, "aten::addmm"))}),
    "fallback-convolution": ({"naive": lambda: denoiser(convolution(("naive_conv_ab_nonpacked_fwd", 3000)))}, {}),
    "layout-copies": ({}, {"small": lambda: denoiser(convolution(("nchwToNhwcKernel<half>", 20), (HALF_CONV, 1000)))}),
    "kernel-search": ({}, {"one wait": lambda: pipeline(after=search(1)), "cold": lambda: denoiser(plans({0}))}),
    "unmerged-lora": ({}, {"training": lambda: denoiser(lora(trains=True))}),
    "vae-in-loop": ({}, {"one preview": lambda: pipeline(tail=decode(steps={1}))}),
    "float32-phase": ({}, {"throughout": lambda: typed("ampere_sgemm_128x64_tn", FLOAT_CONV, 8000)}),
    "memory-spill": ({"past": lambda: holding(26)}, {"within": lambda: holding(20), "no size": lambda: holding(26, 0)}),
}
for (rule, name), (faulty, fixed) in FIXES.items():
    CASES[rule][0][name], CASES[rule][1][f"{name}, fixed"] = faulty, fixed
