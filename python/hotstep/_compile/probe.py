"""The part of a compile profile that runs in the process that compiles."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hotstep._capture import devices
from hotstep._capture.errors import say
from hotstep._capture.folder import loaded_versions
from hotstep._capture.imports import when_imported
from hotstep._compile.caches import FOLDER_VARIABLES
from hotstep._compile.internals import MissingInternalError
from hotstep._compile.python_profile import PythonProfile
from hotstep._compile.tracing import FunctionTimes, HandlerTimes

RESULTS, PROFILE = "results.json", "python.prof"


class _Probe:
    def __init__(self, *, cprofile: bool) -> None:
        self._handlers, self._functions = HandlerTimes(), FunctionTimes()
        self._profile = PythonProfile() if cprofile else None
        self._caches = {name: os.environ[name] for name in FOLDER_VARIABLES}
        self._missing: dict[object, str] = {}

    def install(self, _: object) -> None:
        os.environ.update(self._caches)  # A script may have named its own.
        parts: dict[str, HandlerTimes | FunctionTimes | PythonProfile | None] = {
            "Time by bytecode handler": self._handlers,
            "Tracing time by function": self._functions,
            "The cProfile": self._profile,
        }
        for title, part in parts.items():
            try:
                if part is not None:
                    part.install()
            except MissingInternalError as name:
                self._missing[part] = f"{title} is missing: torch {sys.modules['torch'].__version__} has no {name}."

    def save(self, folder: Path) -> None:
        unavailable = list(self._missing.values())
        if self._profile is not None:
            self._profile.save(folder / PROFILE)
            if self._profile.was_displaced:
                unavailable.append("The cProfile lacks the compiles during which another Python profiler ran.")
        if "torch._dynamo" in sys.modules:
            unavailable += [
                f"The state of the cache is unknown: the program changed {name} after torch's compiler was imported."
                for name, place in self._caches.items()
                if not os.environ.get(name, place).startswith(place)
            ]
        results: dict[str, Any] = {
            "device": devices.choose(None).describe() if "torch" in sys.modules else {},
            "versions": loaded_versions(),
            "handlers": None if self._handlers in self._missing else self._handlers.rows(),
            "user_functions": None if self._functions in self._missing else self._functions.rows(),
            "unavailable": unavailable,
        }
        (folder / RESULTS).write_text(json.dumps(results))


@contextmanager
def probing(folder: str, *, cprofile: bool) -> Iterator[None]:
    """Leaves its results in the folder, however the block ends."""
    probe, process = _Probe(cprofile=cprofile), os.getpid()
    when_imported("torch._dynamo", probe.install)
    try:
        yield
    finally:
        try:
            if os.getpid() == process:
                probe.save(Path(folder))
        except OSError as error:  # The program's own exit status matters more.
            say(f"cannot write to {folder}: {error.strerror}")
