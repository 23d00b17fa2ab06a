"""Finds the native files of this installation."""

import functools
from importlib.metadata import files
from pathlib import Path

from hotstep._capture.errors import CaptureError


@functools.cache
def installed(name: str) -> Path:
    """A native file that came with this package, wherever the installer put it."""
    for file in files("hotstep") or ():
        if file.name == name and (path := Path(file.locate()).resolve()).is_file():
            return path
    raise CaptureError(f"the file {name} is missing from this installation; install the package again")


def command() -> Path:
    return installed("hotstep")
