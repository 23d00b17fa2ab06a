"""What recording costs a pipeline call, with everything off and with each option."""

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

ROUNDS = 21
KEPT = 5
PLAIN = "a call without hotstep"
SET_UPS: dict[str, dict[str, Any] | None] = {
    "no hotstep, again (the noise)": None,
    "active=0": {"active": 0},
    "every option off": {},
    "record_shapes": {"record_shapes": True},
    "profile_memory": {"profile_memory": True},
    "with_stack": {"with_stack": True},
}
# The profiler's cost is a fixed time for each operator, so its share depends on how long operators take.
MODELS = {"tiny": {"heads": 2, "size": 32}, "small": {"heads": 24, "size": 64}}


def time_call(pipeline: Any, size: int, options: dict[str, Any] | None) -> float:
    """Leaves out starting the profiler and writing the trace, which distort nothing in the trace."""
    with tempfile.TemporaryDirectory() as folder:
        run = None if options is None else hotstep.profile(pipeline, output_dir=folder, **options).start()
        start = time.perf_counter()
        generate(pipeline, steps=1, size=size, output_type="latent")
        seconds = time.perf_counter() - start
        if run is not None:
            run.stop()
    return seconds


def main() -> None:
    torch.set_num_threads(1)
    costs: dict[str, list[str]] = {name: [] for name in (PLAIN, *SET_UPS)}
    for model in MODELS.values():
        pipeline, size = build_pipeline(model["heads"]), model["size"]
        # Writing the last round's trace leaves the caches cold, so each round opens with a call that does not count.
        rounds = [{name: time_call(pipeline, size, SET_UPS.get(name)) for name in ("", *costs)} for _ in range(ROUNDS)]
        # Noise only ever adds time, so the fastest rounds say the most.
        best = {name: statistics.mean(sorted(one[name] for one in rounds)[:KEPT]) for name in costs}
        costs[PLAIN].append(f"{1000 * best[PLAIN]:.0f} ms")
        for name in SET_UPS:
            costs[name].append(f"{100 * (best[name] / best[PLAIN] - 1):+.1f}%")

    print(f"\nRecording a Flux step on one CPU thread, mean of the best {KEPT} of {ROUNDS} rounds")
    for name, cells in {"": list(MODELS), **costs}.items():
        print(f"{name:36}" + "".join(f"{cell:>10}" for cell in cells))


if __name__ == "__main__":
    main()
