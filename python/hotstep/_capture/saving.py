"""Gets a whole trace out of torch, and compresses it."""

import gzip
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from hotstep._capture.errors import say

Export = Callable[[str], object]
MIB = 1 << 20
PROGRESS_EVERY_S = 2.0
TAIL_BYTES = 8192  # Room for the keys after the events, one of which is a path.
# Kineto ends with the file's name. A torch without it writes a bare array.
WHOLE_ENDING = re.compile(rb'("traceName":[^\0]*\}|\}\s*\]\s*\}?|^\[\])\s*$')


def _is_whole(path: Path) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - TAIL_BYTES))
        return WHOLE_ENDING.search(file.read()) is not None


def export_whole(export: Export, path: str) -> None:
    """torch raises nothing when it cannot write. Writing on from where it stopped gets the system's reason."""
    draft = Path(path)
    export(path)
    if not _is_whole(draft):
        with next(draft.parent.glob(f"{draft.name}.tmp"), draft).open("ab") as file:
            file.write(bytes(MIB))
        raise OSError(0, "torch wrote no whole trace")


def compress(plain: BinaryIO, path: str) -> None:
    """At the fastest level: torch's own, the slowest, takes several times as long as its export."""
    size, shown = os.fstat(plain.fileno()).st_size, time.monotonic()
    with gzip.open(path, "wb", compresslevel=1) as packed:
        while block := plain.read(MIB):
            packed.write(block)
            if time.monotonic() - shown > PROGRESS_EVERY_S:
                say(f"compressing {size / MIB:,.0f} MiB: {plain.tell() / size:.0%}")
                shown = time.monotonic()


def export_compressed(export: Export, path: str) -> None:
    plain = Path(path).with_suffix("")
    export(str(plain))
    with plain.open("rb") as file:
        compress(file, path)
