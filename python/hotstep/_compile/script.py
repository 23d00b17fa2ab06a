"""Runs the user's script, in the process that `hotstep run --compile-profile` starts for it."""

import json
import sys
from typing import NoReturn

from hotstep._capture.script import Job, run_to_end
from hotstep._capture.termination import exit_with
from hotstep._compile.probe import probing


def main() -> NoReturn:
    job = Job(**json.loads(sys.argv[1]))
    with probing(**json.loads(sys.argv[2])):
        status = run_to_end(job)
    exit_with(status)
