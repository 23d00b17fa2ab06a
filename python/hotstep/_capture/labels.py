"""Opens and closes labels in the trace."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class _Thread(threading.local):
    def __init__(self) -> None:
        self.names: list[str] = []
        self.spans: list[Any] = []


def _open(name: str) -> Any:
    import torch

    span: Any = torch.profiler.record_function(name)
    span.__enter__()
    return span


class Labels:
    """The labels of one recording. `on_open` and `on_close` hear of each, outside its span."""

    def __init__(
        self, on_open: Callable[[str], None], on_close: Callable[[str], None], settle: Callable[[], None]
    ) -> None:
        self._on_open = on_open
        self._on_close = on_close
        self._settle = settle
        self._thread = _Thread()

    def is_open(self, name: str) -> bool:
        return name in self._thread.names

    @contextmanager
    def span(self, name: str) -> Iterator[None]:
        thread = self._thread
        if thread.names[-1:] == [name]:  # An override that calls its base class is one call.
            yield
            return
        self._on_open(name)
        self._settle()
        thread.spans.append(_open(name))
        thread.names.append(name)
        try:
            yield
            self._settle()
        finally:
            thread.names.pop()
            thread.spans.pop().__exit__(None, None, None)
        self._on_close(name)

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """A span must not outlive the profiler session that it began in, so open ones are closed and opened again."""
        thread = self._thread
        while thread.spans:
            thread.spans.pop().__exit__(None, None, None)
        try:
            yield
        finally:
            thread.spans.extend(map(_open, thread.names))
