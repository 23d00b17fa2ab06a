"""hotstep beside tlparse, on a structured compile log of 100 MB."""

import hashlib
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import HOTSTEP, ROOT, SCRATCH, best_of

LOG = SCRATCH / "compile.trace.log"
TLPARSE = ROOT / "build/peers/bin/tlparse"
BYTES = 100_000_000
MICROSECONDS_A_COPY = 3_600_000_000
RECORDING = "flux --tiny --layers 1 --num-steps 1 --num-runs 1 --compile-backend aot_eager --sizes 64x64,96x96"
FRAME_ID = re.compile(r'("frame_id": |"compile_id": ")(\d+)')
TIME = re.compile(r'("ts": |"start_time_us": |"end_time_us": )(\d+)')


def recorded_log() -> str:
    with tempfile.TemporaryDirectory() as folder:
        command = [str(HOTSTEP), "pipeline", *RECORDING.split(), "--output-dir", folder]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(f"failed: {' '.join(command)}\n{done.stderr}")
        return Path(folder, "flux_full_cold.trace.log").read_text()


def moved(record: str, frames: int, microseconds: int) -> str:
    """A record and its payload, as if from a later frame. The payload's checksum stays true."""
    text = FRAME_ID.sub(lambda match: f"{match[1]}{int(match[2]) + frames}", record)
    text = TIME.sub(lambda match: f"{match[1]}{int(match[2]) + microseconds}", text)
    payload = "\n".join(line[1:] for line in text.split("\n")[1:])
    digest = hashlib.md5(payload.encode(), usedforsecurity=False).hexdigest()
    return re.sub(r'"has_payload": "\w+"', f'"has_payload": "{digest}"', text, count=1)


def write_repeated(log: str, path: Path) -> None:
    records = re.split(r"\n(?!\t)", log.removesuffix("\n"))
    repeated = [record for record in records if not re.match(r'[^\]]*\] \{"str": ', record)]
    frames = 1 + max(int(number) for _, number in FRAME_ID.findall(log))
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    with draft.open("w") as file:
        file.write(log)
        copy = 0
        while file.tell() < BYTES:
            copy += 1
            file.writelines(moved(record, copy * frames, copy * MICROSECONDS_A_COPY) + "\n" for record in repeated)
    draft.replace(path)


def main() -> None:
    if not TLPARSE.exists():
        sys.exit(f"{TLPARSE} is missing; `make bench` installs it")
    if not LOG.exists():
        write_repeated(recorded_log(), LOG)
    with LOG.open() as lines:
        compiles = sum('] {"compilation_metrics": ' in line for line in lines if not line.startswith("\t"))
    found = json.loads(best_of([HOTSTEP, LOG, "--json"], rounds=1, keep_output=True).output)["compile"]["count"]
    if found != compiles:
        sys.exit(f"hotstep found {found} of the log's {compiles} compiles")
    ours = best_of([HOTSTEP, LOG])
    with tempfile.TemporaryDirectory() as folder:
        theirs = best_of([TLPARSE, LOG, "--no-browser", "--overwrite", "-o", f"{folder}/report"], rounds=3)
    print(f"\nA structured compile log of {LOG.stat().st_size / 1e6:.0f} MB, with {compiles} compiles")
    print(f"tlparse {theirs.seconds:8.3f} s {theirs.peak_mib:6.0f} MiB, which also writes each payload to a file")
    print(f"hotstep {ours.seconds:8.3f} s {ours.peak_mib:6.0f} MiB, {theirs.seconds / ours.seconds:.1f} times faster")


if __name__ == "__main__":
    main()
