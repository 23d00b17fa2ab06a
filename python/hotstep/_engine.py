"""The native library. ctypes releases the GIL for the length of each call."""

import ctypes
import functools
import os
import weakref

from hotstep._capture.errors import HotstepError
from hotstep._native import installed

_Receiver = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(installed("libhotstep.so")))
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
