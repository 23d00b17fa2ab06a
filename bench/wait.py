"""The wait from the end of a recorded call to its report, against torch's own stop and plain export."""

import contextlib
import io
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

os.environ.setdefault("KINETO_LOG_LEVEL", "6")
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "examples"))

import hotstep
import torch
from tiny_pipeline import build_pipeline, generate

STEPS = 28
ROUNDS = 3
TARGET = 1.5


def torchs_wait(pipeline: Any, folder: str, with_stack: bool) -> float:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], with_stack=with_stack) as profiler:
        generate(pipeline, STEPS)
        start = time.perf_counter()
    profiler.export_chrome_trace(f"{folder}/trace.json")
    return time.perf_counter() - start


def hotsteps_wait(pipeline: Any, folder: str, with_stack: bool) -> float:
    with hotstep.profile(pipeline, output_dir=folder, with_stack=with_stack, device="cpu") as run:
        generate(pipeline, STEPS)
        start = time.perf_counter()
    run.report(show=False)
    return time.perf_counter() - start


def main() -> None:
    torch.set_num_threads(1)
    pipeline = build_pipeline(layers=(19, 38))
    generate(pipeline, 1)
    print(f"\nThe wait after a {STEPS}-step call at Flux's depth: the median of {ROUNDS} rounds, in turns")
    print(f"{'':14}{'torch: stop, export':>22}{'hotstep: to the report':>25}{'ratio':>8}")
    for name, with_stack in (("no stacks", False), ("with stacks", True)):
        waits: dict[Any, list[float]] = {torchs_wait: [], hotsteps_wait: []}
        for number in range(ROUNDS):
            for measure in list(waits)[:: 1 if number % 2 else -1]:
                with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
                    waits[measure].append(measure(pipeline, folder, with_stack))
        peer, ours = map(statistics.median, waits.values())
        missed = f"  misses its target of {TARGET}" if ours > TARGET * peer else ""
        print(f"{name:14}{peer:>20.1f} s{ours:>23.1f} s{ours / peer:>8.2f}{missed}", flush=True)


if __name__ == "__main__":
    main()
