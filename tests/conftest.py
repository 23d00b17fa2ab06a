import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

# There is a test worker for each core, and torch's threads spin while they wait for one that has lost its core.
os.environ.setdefault("OMP_NUM_THREADS", "1")
COMMAND = str(Path(os.environ.get("HOTSTEP", Path(sys.executable).with_name("hotstep"))).resolve())


class Hotstep:
    """Runs the installed command, on a path or on a simulated run."""

    command = COMMAND

    def __init__(self, folder):
        self.folder = folder

    def path(self, run):
        return run.write(self.folder / "trace.json") if hasattr(run, "write") else run

    def run(self, *args, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120} | options
        return subprocess.run([COMMAND, *(str(self.path(arg)) for arg in args)], check=False, **options)

    def text(self, *args, **options):
        done = self.run(*args, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    def json(self, *args, **options):
        return json.loads(self.text(*args, "--json", **options))

    def trace(self, *args):
        return self.json(*args)["trace"]

    @staticmethod
    def faults(report):
        """The codes of the warnings on a real recording. Whether the machine was busy is not the test's doing."""
        return [warning["code"] for warning in report["warnings"] if warning["code"] != "busy-machine"]

    def refusal(self, *args, **options):
        """The one line that comes with exit status 2."""
        done = self.run(*args, **options)
        assert done.returncode == 2, done.stderr
        assert not done.stdout
        (line,) = done.stderr.decode().splitlines()
        return line.replace(str(self.folder), "")


@pytest.fixture
def hotstep(tmp_path):
    return Hotstep(tmp_path)
