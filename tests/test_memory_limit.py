"""--max-memory holds for inputs that are read whole."""

import gzip
import subprocess
import sys

import logs
import pytest

LIMIT_MIB = 48
PROGRAM_MIB = 24
# A fresh parent, since a child's peak starts at the size of the process that forked it.
MEASURE = """
import resource, subprocess, sys
done = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(done.returncode, peak >> (20 if sys.platform == "darwin" else 10))
"""
LOG = "".join(logs.EVERY_KIND).encode()
BOMBS = {
    "bytes": lambda: LOG + b"x" * 100_000_000,
    "lines": lambda: LOG + b"x\n" * 7_000_000,
    "progress bars": lambda: LOG + b"x\r" * 7_000_000,
    "processes": lambda: LOG + b"".join(b"%d: \n" % rank for rank in range(600_000)),
    "words": lambda: b"AUTOTUNE mm(1x1, 1x1)\n" + b"x " * 7_000_000 + b"\n" + LOG,
    "page": lambda: b"<html><pre>" + b"<br>" * 3_500_000,
    "notebook": lambda: b'{"cells": [' + b"1," * 5_000_000 + b"1]}",
    "metadata": lambda: b'{"notes": [' + b"1," * 3_000_000 + b'1], "traceEvents": []}',
    "manifest": lambda: b'{"format": "hotstep-run", "version": 1, "traces": [' + b"1," * 3_000_000 + b"1]}",
    "saved report": lambda: b'{"schema": 1, "findings": [' + b"1," * 5_000_000 + b"1]}",
}


@pytest.mark.release_only
@pytest.mark.parametrize("kind", BOMBS)
def test_text_keeps_to_the_limit(hotstep, tmp_path, kind):
    file = tmp_path / f"{kind}.json"
    file.write_bytes(BOMBS[kind]() if kind == "manifest" else gzip.compress(BOMBS[kind](), 1))
    command = [hotstep.command, "check", file, "--max", "recompiles=99", "--max-memory", str(LIMIT_MIB)]
    done = subprocess.run([sys.executable, "-S", "-c", MEASURE, *command], capture_output=True, text=True, check=True)
    status, peak = map(int, done.stdout.split())
    assert (status, "--max-memory" in done.stderr) == (2, True)
    assert peak < LIMIT_MIB + PROGRAM_MIB


def test_an_ordinary_log_fits(hotstep):
    assert hotstep.json("-", "--max-memory", 1, input=LOG) == hotstep.json("-", input=LOG)
