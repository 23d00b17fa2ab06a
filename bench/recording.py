"""What recording costs a pipeline call, with everything off and with each option."""

import math
import os
import random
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

# Each with its number of rounds. The first two must stay under the limit, so they need the narrowest intervals.
SET_UPS: dict[str, tuple[dict[str, Any], int]] = {
    "active=0": ({"active": 0}, 60),
    "every option off": ({}, 60),
    "record_shapes": ({"record_shapes": True}, 12),
    "profile_memory": ({"profile_memory": True}, 12),
    "with_stack": ({"with_stack": True}, 12),
}
# The profiler's cost is a fixed time for each operator, so its share depends on how long operators take.
MODELS = {"tiny": (2, 32), "small": (24, 64)}


class Stopwatch:
    """Splits a call at each linear layer. A disturbance then spoils one lap, not the call."""

    def __init__(self, heads: int, size: int) -> None:
        self._pipeline, self._size = build_pipeline(heads), size
        self._marks: list[float] = []
        for layer in self._pipeline.transformer.modules():
            if isinstance(layer, torch.nn.Linear):
                layer.register_forward_pre_hook(lambda *_: self._marks.append(time.thread_time()))

    def laps(self, options: dict[str, Any] | None) -> list[float]:
        """Leaves out starting the profiler and writing the trace, which distort nothing in the trace."""
        with tempfile.TemporaryDirectory() as folder:
            run = None if options is None else hotstep.profile(self._pipeline, output_dir=folder, **options).start()
            self._marks = [time.thread_time()]
            generate(self._pipeline, steps=1, size=self._size, output_type="latent")
            self._marks.append(time.thread_time())
            if run is not None:
                run.stop()
        return [end - start for start, end in zip(self._marks, self._marks[1:], strict=False)]


def added_share(pairs: list[tuple[list[float], list[float]]]) -> float:
    laps = range(len(pairs[0][0]))
    added = math.fsum(statistics.median(recorded[lap] - plain[lap] for plain, recorded in pairs) for lap in laps)
    return 100 * added / math.fsum(statistics.median(plain[lap] for plain, _ in pairs) for lap in laps)


def measure(watch: Stopwatch, options: dict[str, Any], rounds: int) -> tuple[str, float]:
    pairs = []
    for number in range(rounds):
        order = [None, options] if number % 2 else [options, None]
        laps = {one is None: watch.laps(one) for one in order}
        pairs.append((laps[True], laps[False]))
    resample = random.Random(0)
    shares = sorted(added_share(resample.choices(pairs, k=rounds)) for _ in range(400))
    cell = f"{added_share(pairs):+.1f}% ({shares[10]:+.1f} to {shares[-11]:+.1f})"
    return cell, statistics.median(sum(plain) for plain, _ in pairs)


def main() -> None:
    torch.set_num_threads(1)
    table: dict[str, list[str]] = {name: [] for name in ("", *SET_UPS)}
    for model, (heads, size) in MODELS.items():
        watch = Stopwatch(heads, size)
        watch.laps({})
        for name, (options, rounds) in SET_UPS.items():
            cell, plain = measure(watch, options, rounds)
            table[name].append(cell)
        table[""].append(f"{model}, {1000 * plain:.0f} ms")

    print("\nTime that recording adds to a Flux step on one CPU thread, with its 95% interval")
    for name, cells in table.items():
        print(f"{name:20}" + "".join(f"{cell:>30}" for cell in cells))


if __name__ == "__main__":
    main()
