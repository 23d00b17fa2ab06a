"""Copies a process's standard error to a file and to the user."""

import contextlib
import os
import re
import select
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

QUIET_SECONDS = 0.05
DRAIN_SECONDS = 1


class _Copier(threading.Thread):
    def __init__(self, source: int, log: BinaryIO, hidden: Sequence[str]) -> None:
        super().__init__(daemon=True)
        self._source, self._log = source, log
        tags = "|".join(hidden) or "(?!)"
        # Not anchored, since a progress bar leaves its line open.
        prefix = rf"(\[rank\d+\]:)?[VIWEC]\d{{4}} [\d:.]+ \d+ \S+:\d+\] (\[[!\d/_]+\] )?\[__({tags})\]"
        self._hidden = re.compile(rf"{prefix}.*\n?".encode())
        self.deadline = float("inf")

    def run(self) -> None:
        held = b""
        while time.monotonic() < self.deadline:
            is_ready = bool(select.select([self._source], [], [], QUIET_SECONDS)[0])
            chunk = os.read(self._source, 1 << 16) if is_ready else b""
            if is_ready and not chunk:
                break
            with contextlib.suppress(OSError):  # If this thread ended, the program would block on a full pipe.
                self._log.write(chunk)
            held += chunk
            # An open line waits for its end, unless it is a progress bar's or nothing more comes.
            end = max(held.rfind(b"\n"), held.rfind(b"\r")) + 1 if is_ready else len(held)
            self._show(held[:end])
            held = held[end:]
        self._show(held)

    def _show(self, text: bytes) -> None:
        with contextlib.suppress(OSError):
            sys.stderr.buffer.write(self._hidden.sub(b"", text))
            sys.stderr.buffer.flush()


@contextlib.contextmanager
def copied_to(path: Path, hidden: Sequence[str]) -> Iterator[int]:
    """Gives the descriptor to write to. Lines of the `hidden` TORCH_LOGS artifacts go to the file alone."""
    with path.open("wb", buffering=0) as log:
        source, sink = os.pipe()
        copier = _Copier(source, log, hidden)
        copier.start()
        try:
            yield sink
        finally:
            os.close(sink)
            copier.deadline = time.monotonic() + DRAIN_SECONDS  # A process left behind may hold the pipe open.
            copier.join()
            os.close(source)
