"""Starts Python for work that needs a process of its own."""

import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from hotstep._capture.errors import say

# Waits for its input to close, asks a process to end, and gives it five minutes to save its recording.
WATCHDOG = """read _; kill $0 || exit; i=0
while [ $((i += 1)) -le 300 ]; do sleep 1; kill -0 $0 || exit; done; kill -9 $0"""


def python_running(module: str, *arguments: str) -> list[str]:
    """The command that calls the module's `main`, without the current folder on the import path."""
    clean = "" if getattr(sys.flags, "safe_path", False) else "import sys; del sys.path[0]; "
    return [sys.executable, "-c", f"{clean}from {module} import main; main()", *arguments]


def describe_signal(status: int) -> str:
    hint = "; the system does that when memory runs out" if -status == signal.SIGKILL else ""
    return f"was ended by {signal.Signals(-status).name}{hint}"


@contextmanager
def ending_with_us(child: "subprocess.Popen[Any]") -> Iterator[None]:
    """Even if this process is killed. A thread in the child could do it too, but would show in its trace."""
    command, nowhere = ["/bin/sh", "-c", WATCHDOG, str(child.pid)], subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, start_new_session=True
    ) as dog:
        try:
            yield
        finally:
            dog.kill()


def run_script(command: Sequence[str], environment: Mapping[str, str] | None = None, stderr: int | None = None) -> int:
    """Runs the user's script with its output on standard error, and returns its status as a shell would."""
    with subprocess.Popen(command, stdout=sys.stderr, stderr=stderr, env=environment) as child, ending_with_us(child):
        on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)  # The terminal sends Ctrl-C to the child as well.
        on_terminate = signal.signal(signal.SIGTERM, lambda number, _: child.send_signal(number))
        status = child.wait()
    signal.signal(signal.SIGINT, on_interrupt)  # A later child would inherit that it is ignored.
    signal.signal(signal.SIGTERM, on_terminate)
    if status < 0:
        say(f"the script {describe_signal(status)}")
    return 128 - status if status < 0 else status
