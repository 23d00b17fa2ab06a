"""Times a command and takes its peak memory."""

import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SCRATCH = ROOT / "build/bench"
HOTSTEP = Path(sys.executable).with_name("hotstep")
FLOOR = ROOT / "build/release/floor"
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


def in_turns(commands: Mapping[str, Command]) -> dict[str, Cost]:
    """The best round of each. Taking turns spreads the machine's drift over all of them."""
    rounds = [{name: best_of(command, 1) for name, command in commands.items()} for _ in range(ROUNDS)]
    return {name: min(one[name] for one in rounds) for name in commands}


def made_once(name: str, write: Callable[[Path], object]) -> Path:
    if not (path := SCRATCH / name).exists():
        SCRATCH.mkdir(parents=True, exist_ok=True)
        # A command's peak memory is never below that of this process, which must therefore stay small.
        writer = multiprocessing.get_context("fork").Process(target=write, args=(draft := SCRATCH / "draft",))
        writer.start()
        writer.join()
        if writer.exitcode:
            sys.exit(f"could not write {name}")
        draft.rename(path)
    return path
