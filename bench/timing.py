"""Times a command and takes its peak memory."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SCRATCH = ROOT / "build/bench"
HOTSTEP = Path(sys.executable).with_name("hotstep")
ROUNDS = 7
Command = Sequence[str | Path]


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    peak_mib: float
    output: str = ""


def measure(command: Command, *, keep_output: bool = False) -> Cost | None:
    start = time.perf_counter()
    stdout = subprocess.PIPE if keep_output else subprocess.DEVNULL
    with subprocess.Popen(command, stdout=stdout, stderr=subprocess.DEVNULL, text=True) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    kib = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
    return Cost(time.perf_counter() - start, kib / 1024, output) if status == 0 else None


def best_of(command: Command, rounds: int = ROUNDS, *, keep_output: bool = False) -> Cost:
    costs = [measure(command, keep_output=keep_output) for _ in range(rounds)]
    if None in costs:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return min(filter(None, costs))
