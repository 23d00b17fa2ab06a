"""The native library. ctypes releases the GIL for the length of each call."""

import ctypes
import functools
import os
import re
import sys
import weakref
from pathlib import Path

from hotstep._capture.errors import HotstepError
from hotstep._native import installed

_Receiver = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)


def _runtime_versions(*files: Path) -> set[bytes]:
    return {version for file in files for version in re.findall(rb"GLIBCXX_[\d.]+", file.read_bytes())}


def _prefer_pythons_runtime(libraries: Path) -> None:
    """A process has one libstdc++. Conda's torch needs conda's, and fails to import after the system's older one."""
    runtime = Path(sys.base_prefix, "lib/libstdc++.so.6")
    is_conda = runtime.is_file() and Path(sys.base_prefix, "conda-meta").is_dir()
    if is_conda and _runtime_versions(*libraries.glob("*.so*")) <= _runtime_versions(runtime):
        ctypes.CDLL(runtime.name)


@functools.cache
def _library() -> ctypes.CDLL:
    file = installed("libhotstep.so")
    _prefer_pythons_runtime(file.parent)
    library = ctypes.CDLL(str(file))
    library.hotstep_begin.restype = ctypes.c_void_p
    library.hotstep_end.argtypes = [ctypes.c_void_p]
    library.hotstep_ask.argtypes = [ctypes.c_void_p, ctypes.c_int, ctypes.POINTER(ctypes.c_char_p), _Receiver]
    return library


class Engine:
    """One session of the library, which src/binding describes."""

    def __init__(self) -> None:
        self._session = _library().hotstep_begin()
        weakref.finalize(self, _library().hotstep_end, self._session).atexit = False

    def ask(self, *words: str | os.PathLike[str]) -> str:
        answers: list[str] = []
        receive = _Receiver(lambda data, size: answers.append(ctypes.string_at(data, size).decode(errors="replace")))
        encoded = (ctypes.c_char_p * len(words))(*map(os.fsencode, words))
        if _library().hotstep_ask(self._session, len(words), encoded, receive):
            raise HotstepError(answers[0])
        return answers[0]
