"""Records CPU workloads, and sets hotstep's estimate of their unprofiled time against the time with no profiler.

Run it with any Python that has torch. The ramp in long functions needs Python 3.12.
"""

import argparse
import copy
import json
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.profiler import profile, record_function

OPTIONS: dict[str, dict[str, Any]] = {"no options": {}, "stacks": {"with_stack": True}}
STEPS = 4


class Residual(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.up, self.down = nn.Linear(48, 96), nn.Linear(96, 48)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.add(x, self.down(nn.functional.silu(self.up(x))), alpha=0.05)


def residuals(count: int) -> nn.Module:
    return nn.Sequential(*(Residual() for _ in range(count))).requires_grad_(False)


def workloads() -> dict[str, Callable[[], object]]:
    x, tokens, image = torch.ones(24, 48), torch.ones(2, 24, 64), torch.ones(1, 16, 32, 32)
    eager, large, trained = residuals(120), residuals(400), residuals(30).requires_grad_()
    traced, inductor = torch.compile(residuals(250), backend="eager"), torch.compile(residuals(50))
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(64, 4, 128, batch_first=True), 10).requires_grad_(False)
    layers = [(nn.Conv2d(16, 16, 3, padding=1), nn.GroupNorm(4, 16), nn.SiLU()) for _ in range(24)]
    convolutions = nn.Sequential(*(layer for block in layers for layer in block)).requires_grad_(False)
    optimizer = torch.optim.AdamW(trained.parameters(), lr=1e-6)

    def train() -> None:
        optimizer.zero_grad()
        trained(x).sum().backward()
        optimizer.step()

    return {
        "eager blocks": lambda: eager(x),
        "an FX graph": lambda: traced(x),
        "Inductor": lambda: inductor(x),
        "a transformer": lambda: encoder(tokens),
        "convolutions": lambda: convolutions(image),
        "training": train,
        "a walk of the modules": lambda: ([one for one in large.modules() if hasattr(one, "hook")], encoder(tokens)),
        "deep copies": lambda: copy.deepcopy(trained),
    }


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    for _ in range(STEPS):
        with record_function("step"):
            work()
    return 1e6 * (time.perf_counter() - start)


def one_round(work: Callable[[], object], options: dict[str, Any], hotstep: str, file: Path) -> list[float]:
    """The traced time, the estimate and its range, each as a multiple of the unprofiled time just before."""
    plain = min(timed(work) for _ in range(3))
    with profile(**options) as profiler:
        timed(work)
    profiler.export_chrome_trace(str(file))
    trace = json.loads(subprocess.check_output([hotstep, file, "--json"]))["trace"]
    cost = trace["profiler_cost"]
    return [value / plain for value in (trace["wall_us"], cost["unprofiled_us"], cost["low_us"], cost["high_us"])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotstep", default=str(Path(sys.executable).with_name("hotstep")), metavar="COMMAND")
    parser.add_argument("--rounds", type=int, default=7)
    flags = parser.parse_args()
    torch.set_num_threads(1)
    print(f"Python {platform.python_version()}, torch {torch.__version__}; the unprofiled time is 1")
    print("| Workload |", " | ".join(f"With {name}: traced | estimate (range)" for name in OPTIONS), "|")
    print("|---|" + "--:|--:|" * len(OPTIONS))
    with tempfile.TemporaryDirectory() as folder:
        for name, work in workloads().items():
            timed(work)
            cells = []
            for options in OPTIONS.values():
                rounds = [
                    one_round(work, options, flags.hotstep, Path(folder, "trace.json")) for _ in range(flags.rounds)
                ]
                traced, estimate, low, high = map(statistics.median, zip(*rounds, strict=True))
                cells += [f"{traced:.2f}", f"{estimate:.2f} ({low:.2f} to {high:.2f})"]
            print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
