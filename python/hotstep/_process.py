"""Starts Python for work that needs a process of its own."""

import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence

from hotstep._capture.errors import say


def python_running(module: str, *arguments: str) -> list[str]:
    """The command that calls the module's `main`, without the current folder on the import path."""
    clean = "" if getattr(sys.flags, "safe_path", False) else "import sys; del sys.path[0]; "
    return [sys.executable, "-c", f"{clean}from {module} import main; main()", *arguments]


def describe_signal(status: int) -> str:
    hint = "; the system does that when memory runs out" if -status == signal.SIGKILL else ""
    return f"was ended by {signal.Signals(-status).name}{hint}"


def run_script(command: Sequence[str], environment: Mapping[str, str] | None = None, stderr: int | None = None) -> int:
    """Runs the user's script with its output on standard error, and returns its status as a shell would."""
    with subprocess.Popen(command, stdout=sys.stderr, stderr=stderr, env=environment) as child:
        on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)  # The terminal sends Ctrl-C to the child as well.
        on_terminate = signal.signal(signal.SIGTERM, lambda number, _: child.send_signal(number))
        status = child.wait()
    signal.signal(signal.SIGINT, on_interrupt)  # A later child would inherit that it is ignored.
    signal.signal(signal.SIGTERM, on_terminate)
    if status < 0:
        say(f"the script {describe_signal(status)}")
    return 128 - status if status < 0 else status
