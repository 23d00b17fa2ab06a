"""Times a whole report beside a parse-only pass and Holistic Trace Analysis, in one run on one machine."""

import argparse
import os
import shutil
from pathlib import Path

import big_trace
from timing import FLOOR, HOTSTEP, ROOT, ROUNDS, SCRATCH, Cost, in_turns, made_once, measure


def with_one_bad_event(trace: Path) -> Path | None:
    """A copy with a bare quote in one name, half way through. None for a compressed trace."""
    with trace.open("rb") as file:
        middle = file.seek(trace.stat().st_size // 2)
        name = file.read(1 << 20).find(b'"name": "')
    if name < 0:
        return None
    damaged = Path(shutil.copyfile(trace, SCRATCH / "damaged.json"))
    with damaged.open("r+b") as file:
        file.seek(middle + name + len(b'"name": "a'))
        file.write(b'"')
    return damaged


def print_table(costs: dict[str, Cost | None]) -> None:
    floor = costs["parse-only pass (the floor)"]
    print(f"{'':36}{'seconds':>9}{'floors':>9}{'peak MiB':>10}")
    for name, cost in costs.items():
        if cost is None:
            print(f"{name:36}{'failed':>9}")
        else:
            floors = f"{cost.seconds / floor.seconds:.2f}" if floor else "?"
            print(f"{name:36}{cost.seconds:9.2f}{floors:>9}{cost.peak_mib:10.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", nargs="?", type=Path, help="default: a simulated trace, made on the spot")
    parser.add_argument("--megabytes", type=int, default=1100, help="the size of the simulated trace")
    parser.add_argument("--no-peer", action="store_true", help="leave out Holistic Trace Analysis, which takes minutes")
    options = parser.parse_args()

    SCRATCH.mkdir(parents=True, exist_ok=True)
    size = options.megabytes * 1_000_000
    trace = options.trace or made_once(f"simulated_{options.megabytes}mb.json", lambda to: big_trace.write(to, size))
    print(f"{trace.name}: {trace.stat().st_size / 1e6:,.0f} MB, {os.cpu_count()} cores, best of {ROUNDS} rounds")

    commands: dict[str, list[str | Path]] = {
        "parse-only pass (the floor)": [FLOOR, trace],
        "hotstep report": [HOTSTEP, trace],
        "hotstep report, one thread": [HOTSTEP, trace, "--threads", "1"],
    }
    commands["hotstep report, with its page"] = [HOTSTEP, trace, "--html", SCRATCH / "page.html"]
    if damaged := with_one_bad_event(trace):
        commands["hotstep report, one bad event"] = [HOTSTEP, damaged]
    costs: dict[str, Cost | None] = {**in_turns(commands)}
    if damaged:
        damaged.unlink()
    if not options.no_peer:
        peer = [ROOT / "build/peers/bin/python", ROOT / "bench/peer_hta.py", trace]
        costs["Holistic Trace Analysis, once"] = measure([*peer])
    print_table(costs)


if __name__ == "__main__":
    main()
