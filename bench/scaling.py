"""How the time and memory of a report change with a trace's packing, shape and size, with threads, and with ranks."""

import gzip
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import big_trace
from simulation import Run
from timing import FLOOR, HOTSTEP, SCRATCH, Command, in_turns, made_once

MEGABYTES = 1100
OTHER_MEGABYTES = 400
RANK_MEGABYTES = 30
FINDINGS = 600


def trace(megabytes: int, simulate: Callable[[], Run] = big_trace.simulate_call, layout: str = "exported") -> Path:
    kind = "" if (simulate, layout) == (big_trace.simulate_call, "exported") else f"_{simulate.__name__}_{layout}"
    name = f"simulated_{megabytes}mb{kind}.json"
    return made_once(name, lambda to: big_trace.write(to, megabytes * 1_000_000, simulate(), layout))


def zipped(plain: Path) -> Path:
    def write(to: Path) -> None:
        with plain.open("rb") as source, gzip.open(to, "wb", 6) as target:
            shutil.copyfileobj(source, target)

    return made_once(plain.name + ".gz", write)


def ranks(count: int) -> Path:
    """One trace under each rank's name."""
    one = trace(RANK_MEGABYTES, big_trace.simulate_training)
    shutil.rmtree(folder := SCRATCH / f"ranks_{count}", ignore_errors=True)
    folder.mkdir()
    for rank in range(count):
        os.link(one, folder / f"rank{rank}.json")
    return folder


def many_sites(count: int) -> Path:
    """A run with this many findings: each step syncs in that many functions."""
    run = Run()
    for step in range(2):
        with run.label(f"ProfilerStep#{step}"):
            for site in range(count):
                with run.frame(f"app/part{site}.py(1): peek"):
                    run.compute("aten::mul", 50)
                    run.item()
    return made_once(f"sites_{count}.json", run.write)


def main() -> None:
    plain, tenth = trace(MEGABYTES), trace(MEGABYTES // 10)
    layouts = {layout: trace(OTHER_MEGABYTES, layout=layout) for layout in ("compact", "indented")}
    shapes = {
        "nearly all kernels": trace(OTHER_MEGABYTES, big_trace.simulate_graphs),
        "thousands of steps": trace(OTHER_MEGABYTES, big_trace.simulate_short_steps),
    }
    small = made_once("small.json", lambda to: big_trace.simulate_call(blocks=8).write(to))
    inputs = {"plain": plain, "gzip": zipped(plain), "tenth": tenth, "small": small, "8": ranks(8), "64": ranks(64)}
    commands: dict[str, Command] = {name: [HOTSTEP, path] for name, path in (inputs | layouts | shapes).items()}
    commands |= {f"floor of {name}": [FLOOR, path] for name, path in shapes.items()}
    commands |= {f"{count} threads": [HOTSTEP, plain, "--threads", str(count)] for count in (1, 2)}
    sites = many_sites(FINDINGS)
    commands |= {"findings": [HOTSTEP, sites], "diff": [HOTSTEP, "diff", sites, sites]}
    costs = in_turns(commands)
    seconds = {name: cost.seconds for name, cost in costs.items()}

    def line(what: str, value: float, most: float | None, least: float = 0) -> None:
        target = f"at least {least}" if most is None else f"at most {most}"
        print(f"{what:62}{value:7.2f}  {target}{'' if least <= value <= (most or value) else ', MISSED'}")

    print()
    for name, json in ({"gzip": plain} | layouts).items():
        per_byte = seconds[name] / json.stat().st_size
        line(f"{name}: time per byte, against plain", per_byte / (seconds["plain"] / plain.stat().st_size), 1.5)
    for name in shapes:
        line(f"{name}: floors", seconds[name] / seconds[f"floor of {name}"], 3)
    tenths = 10 * tenth.stat().st_size / plain.stat().st_size
    line("ten times the events: times as long", seconds["plain"] / seconds["tenth"] * tenths, 12)
    line("ten times the events: memory per event", costs["plain"].peak_mib / costs["tenth"].peak_mib * tenths / 10, 1)
    line("two threads: times as fast as one", seconds["1 threads"] / seconds["2 threads"], None, 1.5)
    line(f"a trace of {small.stat().st_size / 1e6:.1f} MB: milliseconds", 1000 * seconds["small"], 20)
    line("64 ranks against 8: time per rank", seconds["64"] / 64 / (seconds["8"] / 8), 1)
    line("64 ranks against 8: memory", costs["64"].peak_mib / costs["8"].peak_mib, 1.25)
    line(f"a diff of {FINDINGS} findings: time, against one report", seconds["diff"] / seconds["findings"], 3)


if __name__ == "__main__":
    main()
