"""Lets SIGTERM end the user's script as it would without hotstep, but only once the recording is saved."""

import _thread
import contextlib
import os
import signal
import sys
import time
from collections.abc import Iterator
from typing import Any, NoReturn

# How long the script may take to unwind before it is interrupted again, as when it joins a thread that never ends.
PATIENCE_S = 2.0

_received = False
_script_runs = False
_savers: set[object] = set()
_next_interruption = 0.0


def _repeat_signal(thread: int) -> None:
    while _script_runs:
        time.sleep(PATIENCE_S / 4)
        if _script_runs and signal.getsignal(signal.SIGTERM) is _on_signal:
            signal.pthread_kill(thread, signal.SIGTERM)


def _on_signal(number: int, _: object) -> None:
    global _received, _next_interruption
    if not _received:
        _received = True
        _thread.start_new_thread(_repeat_signal, (_thread.get_ident(),))  # threading's locks may be held here.
    if _script_runs and not _savers and time.monotonic() >= _next_interruption:
        _next_interruption = time.monotonic() + PATIENCE_S
        raise SystemExit(128 + number)


@contextlib.contextmanager
def saving() -> Iterator[None]:
    """SIGTERM waits for what is inside."""
    _savers.add(saver := object())
    try:
        yield
    finally:
        _savers.discard(saver)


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
