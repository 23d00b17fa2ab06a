"""Lets SIGTERM end the user's script as it would without hotstep, but only once the recording is saved."""

import contextlib
import os
import signal
import sys
from collections.abc import Iterator
from typing import Any, NoReturn

_received = False
_script_runs = False


class _Terminated(SystemExit):
    pass


def _is_unwinding() -> bool:
    error = sys.exc_info()[1]
    while error is not None and not isinstance(error, _Terminated):
        error = error.__context__
    return error is not None


def _on_signal(number: int, _: object) -> None:
    global _received
    _received = True
    # A signal to the process group comes twice, since the command passes its own on.
    if _script_runs and not _is_unwinding():
        raise _Terminated(128 + number)


def _forget_in_child() -> None:
    global _received
    _received = False
    if signal.getsignal(signal.SIGTERM) is _on_signal:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


@contextlib.contextmanager
def unwinding_on_sigterm() -> Iterator[None]:
    """Inside, the signal raises SystemExit. Afterwards it waits for `exit_with`."""
    global _script_runs
    _script_runs = True
    signal.signal(signal.SIGTERM, _on_signal)
    os.register_at_fork(after_in_child=_forget_in_child)
    try:
        yield
    finally:
        _script_runs = False


def exit_with(status: Any) -> NoReturn:
    """An ordinary exit would wait for the script's threads, which in a server never end."""
    if _received:
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(AttributeError, OSError, ValueError):
                stream.flush()
    if _received or signal.getsignal(signal.SIGTERM) is _on_signal:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if _received:
        signal.raise_signal(signal.SIGTERM)
    sys.exit(status)
