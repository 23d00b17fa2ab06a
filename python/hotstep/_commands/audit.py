"""`hotstep audit`"""

import argparse
import json
import re
import tempfile
import uuid
from dataclasses import asdict, replace
from pathlib import Path

from hotstep._audit.result import failure_of_limit
from hotstep._capture.errors import CaptureError, require, say
from hotstep._capture.script import Job
from hotstep._commands.parser import Parser, report
from hotstep._commands.pipeline import NAMES, run_jobs
from hotstep._pipelines import measure
from hotstep._pipelines.catalog import CATALOG
from hotstep._pipelines.set_up import CALL, MODEL, PREPARING, SetUp, add_flag, add_set_up_flags
from hotstep._process import python_running, run_script
from hotstep._report import Report

EXAMPLES = """  hotstep audit generate.py -- --steps 3
  hotstep audit --pipeline wan
  hotstep audit generate.py --max syncs_in_loop=0 --allow index_for_timestep"""


def _limit(text: str) -> int:
    if not (match := re.fullmatch(r"syncs_in_loop=(\d+)", text)):
        raise argparse.ArgumentTypeError(f"{text!r} must have the form syncs_in_loop=N")
    return int(match[1])


def _parser() -> Parser:
    usage = "(SCRIPT | -m MODULE | --pipeline NAME) [options] [-- ARGS]"
    parser = Parser("audit", usage, "Find every host-device sync by exact line, with no GPU.", EXAMPLES)
    parser.add_script()
    parser.add_argument("--pipeline", choices=NAMES, metavar="NAME", help=f"with tiny weights: {', '.join(NAMES)}")
    parser.add_argument("--max", type=_limit, metavar="syncs_in_loop=N", help="exit with status 1 if there are more")
    parser.add_argument(
        "--allow", action="append", default=[], metavar="SITE", help="FUNCTION or FILE[:LINE]; repeatable"
    )
    add_flag(parser, "output_dir", metavar="FOLDER", help="keep the audit in this run folder")
    parser.add_report_flags()
    add_set_up_flags(parser, (MODEL, CALL, PREPARING))
    return parser


def _audit_script(flags: argparse.Namespace, arguments: list[str], folder: str) -> tuple[list[Path], int]:
    options = {"allow": flags.allow, "output_dir": str(Path(folder).absolute())}
    job = Job(flags.script, flags.module, arguments, None, None, options, uuid.uuid4().hex)
    job.check("audit")
    if SetUp.from_flags(flags, "flux", "eager") != SetUp("flux"):
        raise CaptureError("flags for the model and the call need --pipeline; the script's own arguments follow --")
    require("torch")
    status = run_script(python_running("hotstep._audit.script", json.dumps(asdict(job))))
    written = [path for path in sorted(Path(folder).glob("manifest.audit*.json")) if job.run_id in path.read_text()]
    if not written:
        say("nothing was audited" + ("" if status else ": the script never imported torch"))
    return written, status or (0 if written else 2)


def _audit_pipelines(flags: argparse.Namespace, folder: str) -> tuple[list[Path], int]:
    if flags.script or flags.module:
        raise CaptureError("name either a script or --pipeline")
    flags.tiny = not flags.model if flags.tiny is None else flags.tiny
    set_ups = [
        SetUp.from_flags(flags, name, "eager") for name in (CATALOG if flags.pipeline == "all" else [flags.pipeline])
    ]
    decodes = flags.full_decode is not False
    return run_jobs([measure.Audit(replace(one, full_decode=decodes), flags.allow) for one in set_ups], folder)


def main(arguments: list[str]) -> int:
    flags, script_arguments = _parser().parse_with_script_arguments(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        folder = flags.output_dir or scratch
        if flags.pipeline:
            manifests, status = _audit_pipelines(flags, folder)
        else:
            manifests, status = _audit_script(flags, script_arguments, folder)
        reported = report(manifests, flags, folder_lasts=bool(flags.output_dir)) if manifests else 0
        if status or reported or flags.max is None:
            return status or reported
        failures = [failure for one in manifests if (failure := failure_of_limit(Report(one, []).to_dict(), flags.max))]
    for failure in failures:
        say(failure)
    return 1 if failures else 0
