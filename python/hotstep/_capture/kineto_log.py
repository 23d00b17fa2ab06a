"""Hears what Kineto, the profiler's C++ half, writes to standard error. No other sign says why it lost the device."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator

# Its levels put these routine lines above its errors, so no level hides the one and shows the other.
ROUTINE = re.compile(rb"(USDT|STAGE):\d{4}-.*\n?")
COMPLAINT = re.compile(r"(?:WARNING|ERROR):\d{4}-[^\]\n]*\] (.+)")
MOST_COMPLAINTS = 4

_complaints: dict[str, None] = {}


def complaints() -> str:
    """Of the whole process, since Kineto tells of a failed start only once."""
    return "; ".join(list(_complaints)[:MOST_COMPLAINTS])


@contextlib.contextmanager
def overheard() -> Iterator[None]:
    """Holds back what is written, and passes on all but the routine lines at the end."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # A full temporary folder is no reason not to record.
            stack.enter_context(_diverted())
        yield


@contextlib.contextmanager
def _diverted() -> Iterator[None]:
    with tempfile.TemporaryFile() as held, os.fdopen(os.dup(2), "wb") as real:
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(real.fileno(), 2)
            held.seek(0)
            written = ROUTINE.sub(b"", held.read())
            _complaints.update(dict.fromkeys(COMPLAINT.findall(written.decode(errors="replace"))))
            real.write(written)
