"""`hotstep table` against the installed torch's own table, and FLOPs against its counter."""

import functools

import pytest
import torch
import torch.nn.functional as F
from hotstep._pipelines import tiny
from hotstep._pipelines.catalog import CATALOG
from torch.profiler import profile, record_function, schedule
from torch.utils.flop_counter import FlopCounterMode

pytestmark = pytest.mark.release_only


def diffusion(name):
    pipe = tiny.build(CATALOG[name], 1)
    pipe.set_progress_bar_config(disable=True)
    return lambda: pipe(**CATALOG[name].call | CATALOG[name].tiny_call, prompt="a", num_inference_steps=2)


def training():
    nn = torch.nn
    model = nn.Sequential(
        nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten(2), nn.TransformerEncoderLayer(36, 2, 8)
    )
    optimizer = torch.optim.Adam(model.parameters())

    def step():
        with record_function("Pi"), record_function("a label that is much too long for the name column of a table"):
            model(torch.randn(2, 3, 8, 8)).sum().backward()
        optimizer.step()

    return step


MODELS = {"training": training, "flux": lambda: diffusion("flux"), "sd15": lambda: diffusion("sd15")}
EVERYTHING = {"with_stack": True, "record_shapes": True, "profile_memory": True}
KEYS = ["cpu_time", "cuda_time", "cpu_time_total", "self_cuda_time_total", "self_device_memory_usage", "count"]
KEYS += ["self_cpu_time_total", "cpu_memory_usage", "self_cpu_memory_usage", "xpu_time_total"]


def record(work, path, **options):
    work()
    with profile(**options) as profiler:
        for _ in range(3 if "schedule" in options else 1):
            work()
            profiler.step()
    profiler.export_chrome_trace(str(path))
    return profiler


@pytest.mark.parametrize(
    ("model", "options"),
    [
        *[(model, {}) for model in MODELS],
        *[("training", {option: True}) for option in EVERYTHING],
        ("training", EVERYTHING | {"schedule": schedule(wait=0, warmup=1, active=2, repeat=1)}),
        ("flux", EVERYTHING),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, dict) else value,
)
def test_byte_for_byte(hotstep, tmp_path, model, options):
    path = tmp_path / "trace.json"
    profiler = record(MODELS[model](), path, **options)
    averages = profiler.key_averages()
    assert hotstep.text("table", path) == averages.table()
    for key in KEYS:
        assert hotstep.text("table", path, "--sort-by", key, "--row-limit", -1) == averages.table(key, row_limit=-1)
    if options.get("record_shapes"):
        by_shape = profiler.key_averages(group_by_input_shape=True).table("cpu_time_total", row_limit=-1)
        assert (
            hotstep.text("table", path, "--group-by", "shape", "--sort-by", "cpu_time_total", "--row-limit", -1)
            == by_shape
        )
    # What torch prints can be pasted back.
    pasted = averages.table(row_limit=-1)
    done = hotstep.run("table", "-", "--row-limit", -1, "--json", input=pasted.encode())
    assert (done.stderr, done.stdout.count(b'"calls"')) == (b"", len(averages))


def backward(function):
    return lambda *inputs: function(*(one.requires_grad_() for one in inputs)).sum().backward()


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (F.linear, [(2, 5, 8), (16, 8), (16,)]),
        (torch.matmul, [(2, 3, 5, 8), (2, 3, 8, 7)]),
        (torch.baddbmm, [(2, 5, 7), (2, 5, 8), (2, 8, 7)]),
        (backward(torch.mm), [(5, 8), (8, 7)]),
        (lambda x, w: F.conv1d(x, w, dilation=2), [(2, 4, 19), (6, 4, 3)]),
        (lambda x, w: F.conv2d(x, w, stride=(2, 1), padding=1, groups=2), [(2, 4, 9, 11), (6, 2, 3, 3)]),
        (F.conv3d, [(1, 4, 5, 6, 7), (6, 4, 1, 3, 3)]),
        (lambda x, w: F.conv_transpose2d(x, w, stride=2), [(2, 4, 5, 5), (4, 6, 3, 3)]),
        (backward(lambda x, w: F.conv2d(x, w, stride=2)), [(2, 4, 9, 9), (6, 4, 3, 3)]),
        (F.scaled_dot_product_attention, [(2, 3, 5, 8), (2, 3, 7, 8), (2, 3, 7, 4)]),
    ],
)
def test_flops_agree_with_torchs_counter(hotstep, tmp_path, function, shapes):
    def work():
        function(*map(torch.randn, shapes))

    record(work, tmp_path / "trace.json", record_shapes=True)
    with FlopCounterMode(display=False) as counter:
        work()
    rates = hotstep.json("table", tmp_path / "trace.json", "--efficiency")["efficiency"]["operators"]
    counted = [one["flops"] * one["calls"] for one in rates if one["class"] in ("matmul", "convolution", "attention")]
    assert sum(counted) == counter.get_total_flops() > 0


def flops_of(hotstep, path, work):
    record(work, path, record_shapes=True)
    return sum(one["flops"] for one in hotstep.json("table", path, "--efficiency")["efficiency"]["operators"])


@pytest.mark.parametrize(
    ("function", "shapes", "flops"),
    [
        (torch.Tensor.addmm_, [(5, 7), (5, 8), (8, 7)], 2 * 5 * 8 * 7),
        (torch.mv, [(5, 8), (8,)], 2 * 5 * 8),
        (torch.addbmm, [(5, 7), (3, 5, 8), (3, 8, 7)], 2 * 3 * 5 * 8 * 7),
        (torch.maximum, [(5, 1), (7,)], 5 * 7),
    ],
)
def test_flops_that_torchs_counter_lacks(hotstep, tmp_path, function, shapes, flops):
    inputs = list(map(torch.randn, shapes))
    assert flops_of(hotstep, tmp_path / "trace.json", lambda: function(*inputs)) == flops


def test_a_causal_backward_pass_counts_its_triangle(hotstep, tmp_path):
    q, sums, seed = (torch.empty(shape, device="meta") for shape in ((1, 2, 8, 4), (1, 2, 8), ()))
    operator = torch.ops.aten._scaled_dot_product_efficient_attention_backward
    arguments = (q, q, q, q, None, q, sums, seed, seed, 0.0, [True, True, True, False])
    full, causal = (
        flops_of(hotstep, tmp_path / "trace.json", functools.partial(operator, *arguments, flag))
        for flag in (False, True)
    )
    assert causal / full == 36 / 64
