"""Tabulates how well the replay reproduces each trace: `fidelity.py TRACE...`."""

import json
import statistics
import subprocess
import sys
from pathlib import Path

HOTSTEP = Path(sys.executable).with_name("hotstep")
KEYS = ("wall_error_pct", "op_start_p95_pct", "unexplained_pct")


def print_row(name: str, values: list[float | None]) -> None:
    print(f"| {name} |", " | ".join("none" if value is None else f"{round(value, 2) + 0:.2f}" for value in values), "|")


def main() -> None:
    print("| Trace |", " | ".join(f"`{key}`" for key in KEYS), "|\n|---|--:|--:|--:|")
    results = []
    for path in map(Path, sys.argv[1:]):
        results.append(json.loads(subprocess.check_output([HOTSTEP, "whatif", path, "--json"])))
        print_row(path.name.split(".")[0], [results[-1][key] for key in KEYS])
    sizes = [[abs(result[key]) for result in results if result[key] is not None] for key in KEYS]
    print_row("**Median size**", [statistics.median(column) if column else None for column in sizes])


if __name__ == "__main__":
    main()
