"""Plants a walk of the module tree in each step, and sets the joined report's saving against the real difference."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

PIPELINE = ["pipeline", "flux", "--tiny", "--layers", "8", "--dtype", "float32", "--device", "cpu"]
PLANT = f"{__file__}:plant"
WALKS = 60
TOLERANCE_PCT = 25


def find_hooks(model: Any) -> list[str]:
    return [name for _ in range(WALKS) for name, module in model.named_modules() if hasattr(module, "_hf_hook")]


def plant(pipe: Any) -> None:
    def before_call(model: Any, _: Any) -> None:
        find_hooks(model)

    pipe.transformer.register_forward_pre_hook(before_call)


def ask(*arguments: str) -> Any:
    done = subprocess.run(
        [Path(sys.executable).with_name("hotstep"), *arguments, "--json"], capture_output=True, check=False
    )
    if done.returncode != 0:
        sys.exit(done.stderr.decode())
    return json.loads(done.stdout)


def saving_in(report: Any) -> float | None:
    found = [one for one in report["findings"] if one["rule"] == "host-overhead" and "find_hooks" in json.dumps(one)]
    return found[0]["saving_us"] if found else None


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        run = [*PIPELINE, "--output-dir", folder]
        joined = saving_in(ask(*run, "--setup", PLANT))
        stacks_alone = saving_in(ask("report", f"{folder}/flux_eager.stacks.json.gz"))
        (timed,) = ask(*run, "--against", f"--setup '{PLANT}'", "--num-runs", "30")["runs"]
    true = timed["benchmark"]["against"]["calls"]["median_us"] - timed["pipeline"]["calls"]["median_us"]
    print(f"\nA planted walk of the module tree adds {true / 1000:.0f} ms to an unprofiled call")
    for name, saving in {"joined report": joined, "trace with stacks alone": stacks_alone}.items():
        result = "does not name it" if saving is None else f"{saving / 1000:6.0f} ms {100 * (saving / true - 1):+6.0f}%"
        print(f"{name:28}{result}")
    if joined is None or abs(joined / true - 1) > TOLERANCE_PCT / 100:
        sys.exit(f"the joined report must name it, and predict its saving within {TOLERANCE_PCT}%")


if __name__ == "__main__":
    main()
