"""The commands that need Python. The native command hands over to this as `hotstep-python`."""

import argparse
import json
import signal
import subprocess
import sys
import uuid
from dataclasses import asdict, fields
from typing import NoReturn

from hotstep import _native
from hotstep._capture.errors import CaptureError, require, say
from hotstep._capture.folder import RunFolder
from hotstep._capture.options import Options, resolve
from hotstep._capture.script import Job

EXAMPLES = """examples:
  hotstep run generate.py --with-stack -- --prompt "a cat"
  hotstep run main.py --around comfy.samplers:sample --call 2

Each recording option is also a variable, such as HOTSTEP_WITH_STACK=1."""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise CaptureError(f"{message}; see `{self.prog} --help`")


def run_parser() -> Parser:
    parser = Parser(
        prog="hotstep run",
        usage="%(prog)s (SCRIPT | -m MODULE) [options] [-- ARGS]",
        description="Record an unchanged script, and report on it.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("script", nargs="?", metavar="SCRIPT")
    parser.add_argument("-m", dest="module", metavar="MODULE", help="run a module, as python -m does")
    parser.add_argument(
        "--call", type=int, metavar="N", help="record the Nth call, counting from 1 (default: the last)"
    )
    parser.add_argument("--around", metavar="MODULE:FUNCTION", help="record a call of this in place of a pipeline's")
    recording = parser.add_argument_group("recording")
    for option in fields(Options):
        flag, kind, text = "--" + option.name.replace("_", "-"), option.metadata["kind"], option.metadata["help"]
        if kind is bool:
            recording.add_argument(flag, action=argparse.BooleanOptionalAction, help=text)
        else:
            recording.add_argument(flag, type=kind, metavar="N" if kind is int else option.name.upper(), help=text)
    report = parser.add_argument_group("report")
    report.add_argument("--json", action="store_true", help="print one JSON object in place of text")
    report.add_argument("-v", "--verbose", action="store_true", help="show everything in full")
    return parser


def run_child(job: Job) -> int:
    """The script gets a process of its own, so that what it saved is reported even if it is killed."""
    start = "import sys; del sys.path[0]; from hotstep._capture.script import main; main()"
    if getattr(sys.flags, "safe_path", False):
        start = start.replace("del sys.path[0]; ", "")
    with subprocess.Popen([sys.executable, "-c", start, json.dumps(asdict(job))], stdout=sys.stderr) as child:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The terminal sends Ctrl-C to the child as well.
        signal.signal(signal.SIGTERM, lambda number, _: child.send_signal(number))
        status = child.wait()
    if status < 0:
        hint = "; the system does that when memory runs out" if -status == signal.SIGKILL else ""
        say(f"the script was ended by {signal.Signals(-status).name}{hint}")
    return 128 - status if status < 0 else status


def run(arguments: list[str]) -> int:
    split = arguments.index("--") if "--" in arguments else len(arguments)
    flags, unknown = run_parser().parse_known_args(arguments[:split])
    if unknown:
        raise CaptureError(f"'{unknown[0]}' is no option of `hotstep run`; the script's own arguments follow --")
    options = resolve({option.name: getattr(flags, option.name) for option in fields(Options)})
    job = Job(
        flags.script, flags.module, arguments[split + 1 :], flags.call, flags.around, asdict(options), uuid.uuid4().hex
    )
    job.check()
    require("torch")
    folder = RunFolder(options, job.run_id)
    if options.enabled:
        folder.prepare()

    status = run_child(job)
    if not options.enabled:
        return status
    trace = folder.saved_trace()
    if trace is None:
        say("nothing was recorded")
        return status or 2
    extra = ["--json"] * flags.json + ["--verbose"] * flags.verbose
    reported = subprocess.call([_native.command(), "report", trace, *extra])
    return status or reported


def main() -> NoReturn:
    try:
        if sys.argv[1:2] != ["run"]:
            raise CaptureError("this helper is started by the `hotstep` command; use that")
        sys.exit(run(sys.argv[2:]))
    except CaptureError as error:
        say(str(error))
        sys.exit(2)
