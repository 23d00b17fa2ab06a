"""Runs cProfile while Dynamo compiles, and at no other time."""

import cProfile
import functools
import sys
from pathlib import Path
from typing import Any

from hotstep._compile.internals import internal


class PythonProfile:
    def __init__(self) -> None:
        # On Python 3.13, pybind11's methods report a return with no call, which corrupts a profile that has built-ins.
        self._profile = cProfile.Profile(builtins=False)
        self._is_on = False
        self.was_displaced = False

    def install(self) -> None:
        usual = internal("convert_frame", "_compile")

        @functools.wraps(usual)
        def compile_frame(*args: Any, **kwargs: Any) -> Any:
            if "skip" in kwargs:  # The frames that torch leaves off the stack that it logs.
                kwargs["skip"] += 1
            started = not self._is_on and self._start()
            try:
                return usual(*args, **kwargs)
            finally:
                if started:
                    self._profile.disable()
                    self._is_on = False

        vars(sys.modules["torch._dynamo.convert_frame"])["_compile"] = compile_frame

    def save(self, path: Path) -> None:
        if self._profile.getstats():
            self._profile.dump_stats(path)

    def _start(self) -> bool:
        try:
            if sys.getprofile() is None:
                self._profile.enable()
                self._is_on = True
        except ValueError:  # From Python 3.12, this is how another profiler shows.
            pass
        self.was_displaced |= not self._is_on
        return self._is_on
