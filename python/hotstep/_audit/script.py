"""Audits the user's script, in the process that `hotstep audit` starts for it."""

import json
import os
import sys
from typing import Any, NoReturn

from hotstep._audit.result import save_audit
from hotstep._capture.imports import when_imported
from hotstep._capture.script import Job, note_child_processes, run_to_end
from hotstep._capture.termination import exit_with


def main() -> NoReturn:
    job, process = Job(**json.loads(sys.argv[1])), os.getpid()
    started = []

    def start(_: Any) -> None:
        from hotstep._audit.auditor import Auditor

        started.append(Auditor(allow=job.options["allow"]))
        started[0].start()

    # Not earlier, since the script may first choose its devices and threads through the environment.
    when_imported("torch", start)
    status = run_to_end(job)
    if started and os.getpid() == process:
        save_audit(started[0].stop(complete=not status), job.options["output_dir"], job.run_id)
    note_child_processes()
    exit_with(status)
