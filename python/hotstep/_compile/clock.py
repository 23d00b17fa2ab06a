"""Times spans that nest."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)


@dataclass(slots=True)
class _Sum:
    calls: int = 0
    total: int = 0
    own: int = 0


@dataclass(slots=True)
class Span(Generic[Key]):
    key: Key
    start: int
    nested: int = 0


class _Thread(threading.local, Generic[Key]):
    def __init__(self) -> None:
        self.spans: list[Span[Key]] = []
        self.depths: Counter[Key] = Counter()


class Clock(Generic[Key]):
    """Own time leaves out nested spans. Total time counts only the outermost span of a key."""

    def __init__(self) -> None:
        self._sums: defaultdict[Key, _Sum] = defaultdict(_Sum)
        self._thread: _Thread[Key] = _Thread()

    def open(self, key: Key) -> Span[Key]:
        span = Span(key, time.perf_counter_ns())
        self._thread.spans.append(span)
        self._thread.depths[key] += 1
        return span

    def close(self, span: Span[Key]) -> None:
        """Does nothing if `close_all` came first."""
        spans, depths = self._thread.spans, self._thread.depths
        if not spans or spans[-1] is not span:
            return
        elapsed = time.perf_counter_ns() - spans.pop().start
        if spans:
            spans[-1].nested += elapsed
        depths[span.key] -= 1
        sums = self._sums[span.key]
        sums.calls += 1
        sums.own += elapsed - span.nested
        sums.total += 0 if depths[span.key] else elapsed

    def close_all(self) -> None:
        for span in self._thread.spans[::-1]:
            self.close(span)

    def rows(self) -> list[tuple[Key, dict[str, float]]]:
        """The most own time first."""
        ranked = sorted(self._sums.items(), key=lambda row: -row[1].own)
        return [(key, {"calls": one.calls, "total_s": one.total / 1e9, "self_s": one.own / 1e9}) for key, one in ranked]
