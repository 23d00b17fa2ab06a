"""Asks the native command for a report."""

import functools
import json
import subprocess
from collections.abc import Sequence
from importlib.metadata import files
from pathlib import Path
from typing import Any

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


def output_of(arguments: Sequence[str | Path]) -> str:
    done = subprocess.run([command(), *arguments], capture_output=True, encoding="utf-8", check=False)
    if done.returncode != 0:
        raise CaptureError(done.stderr.strip().removeprefix("hotstep: "))
    return done.stdout if "--json" in arguments else done.stderr + done.stdout


class Report:
    """The analysis of one trace. `str()` gives the text."""

    def __init__(self, trace: Path, flags: Sequence[str]) -> None:
        self._name = trace.name
        self._text = output_of(["report", trace, *flags])
        self._json = output_of(["report", trace, *flags, "--json"])

    def to_dict(self) -> dict[str, Any]:
        """What `hotstep report --json` prints."""
        result: dict[str, Any] = json.loads(self._json)
        return result

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"<hotstep report on {self._name}>"
