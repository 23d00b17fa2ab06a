"""`hotstep table` beside torch's own key_averages(), on one run."""

import os
import sys
import tempfile
import time
from pathlib import Path

os.environ.setdefault("KINETO_LOG_LEVEL", "6")
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "examples"))

import torch
from timing import HOTSTEP, best_of
from tiny_pipeline import build_pipeline, generate

STEPS = 90
KEY = "self_cpu_time_total"


def main() -> None:
    pipeline = build_pipeline()
    with torch.profiler.profile() as profiler:
        generate(pipeline, STEPS)
    with tempfile.TemporaryDirectory() as folder:
        profiler.export_chrome_trace(path := f"{folder}/trace.json")
        start = time.perf_counter()
        averages = profiler.key_averages()
        theirs = averages.table(KEY)
        seconds = time.perf_counter() - start
        ours = best_of([HOTSTEP, "table", path, "--sort-by", KEY], keep_output=True)
    if ours.output != theirs:
        sys.exit("the two tables differ")
    print(f"\nThe table of {sum(row.count for row in averages):,} events")
    print(f"key_averages() {seconds:8.3f} s")
    print(f"hotstep table  {ours.seconds:8.3f} s, {seconds / ours.seconds:.0f} times faster")


if __name__ == "__main__":
    main()
