"""A simulated CUDA run that writes a profiler trace.

The same program can be run with and without a fault, which gives the true saving. It shares no code with hotstep's
replay, and draws each latency at random where the replay uses one estimate. Times are microseconds.
"""

import json
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Event = dict[str, Any]
PID = 500
AUTOGRAD_TID = 507
ORIGIN = 2_000_000_000_000
LAUNCH_COST = 4.0
QUEUE_DEPTH = 1024


class Run:
    def __init__(self, *, stacks: bool = True, sync_events: bool = False, seed: int = 0) -> None:
        self.events: list[Event] = []
        self.metadata: dict[str, Any] = {"deviceProperties": [{"id": 0, "name": "Simulated"}]}
        self.now = 0.0
        self.tid = PID
        self._stacks = stacks
        self._sync_events = sync_events
        self._random = random.Random(seed)
        self._correlation = 10_000
        self._allocated = 1 << 30
        self._stream_free: dict[tuple[int, int], float] = defaultdict(float)
        self._launch_ends: dict[tuple[int, int], list[float]] = defaultdict(list)

    def work(self, duration: float) -> None:
        self.now += duration

    @contextmanager
    def span(self, category: str, name: str, **args: Any) -> Iterator[None]:
        event = self._add(category, name, self.now, 0, PID, self.tid, args)
        start = self.now
        self.work(0.25)
        yield
        self.work(0.25)
        event["dur"] = round(self.now - start, 3)
        if category == "python_function" and not self._stacks:
            event["ph"] = None

    def frame(self, name: str, **args: Any) -> Any:
        return self.span("python_function", name, **args)

    def label(self, name: str) -> Any:
        return self.span("user_annotation", name)

    def op(self, name: str, **args: Any) -> Any:
        return self.span("cpu_op", name, **args)

    @contextmanager
    def autograd_thread(self) -> Iterator[None]:
        """The calling thread waits while another does the work."""
        self.work(30)
        self.tid = AUTOGRAD_TID
        yield
        self.tid = PID
        self.work(30)

    def call(self, name: str, duration: float = 1.0) -> int:
        self._correlation += 1
        self._add("cuda_runtime", name, self.now, duration, PID, self.tid, {"correlation": self._correlation})
        self.work(duration)
        return self._correlation

    def launch(
        self, name: str, duration: float, *, stream: int = 7, device: int = 0, cost: float = LAUNCH_COST
    ) -> None:
        ends = self._launch_ends[device, stream]
        room_at = ends[-QUEUE_DEPTH] + 1 if len(ends) >= QUEUE_DEPTH else 0
        correlation = self.call("cudaLaunchKernel", max(cost, room_at - self.now))
        ends.append(self._run("kernel", name, duration, correlation, (device, stream)))

    def compute(self, op: str, duration: float, *, kernel: str = "", stream: int = 7, device: int = 0) -> None:
        """An eager operator with one kernel: about 10 us on the host."""
        with self.op(op):
            self.work(5)
            self.launch(kernel or op.removeprefix("aten::") + "_kernel", duration, stream=stream, device=device)

    def launch_graph(self, durations: Sequence[float]) -> None:
        correlation = self.call("cudaGraphLaunch", 10 + 0.25 * len(durations))
        for duration in durations:
            self._run("kernel", "graph_node_kernel", duration, correlation, (0, 7), gap=(0.2, 0.6))

    def overhead(self, name: str, duration: float) -> None:
        self._add("overhead", name, self.now, duration, -1, 0, {})
        self.work(duration)

    def queue_before_window(self, durations: Sequence[float]) -> None:
        for correlation, duration in enumerate(durations, 1):
            self._run("kernel", "earlier_kernel", duration, correlation, (0, 7))

    def copy(self, kind: str, size: int, *, stream: int = 7, gigabytes_per_second: float = 20) -> None:
        duration = 2 + size / gigabytes_per_second / 1000
        correlation = self.call("cudaMemcpyAsync", LAUNCH_COST)
        self._run("gpu_memcpy", f"Memcpy {kind}", duration, correlation, (0, stream), bytes=size)

    def item(self, *, blocking: bool = True) -> None:
        with self.op("aten::item"), self.op("aten::_local_scalar_dense"):
            self.copy("DtoH (Device -> Pinned)", 4)
            if blocking:
                self.synchronize_stream()

    def to(self, kind: str, size: int, *, blocking: bool = True, gigabytes_per_second: float = 20) -> None:
        with self.op("aten::to"), self.op("aten::_to_copy"), self.op("aten::copy_"):
            self.copy(kind, size, gigabytes_per_second=gigabytes_per_second)
            if blocking:
                self.synchronize_stream()

    def synchronize_stream(self, stream: int = 7) -> None:
        self._wait("cudaStreamSynchronize", self._stream_free[0, stream])

    def synchronize(self) -> None:
        self._wait("cudaDeviceSynchronize", max(self._stream_free.values(), default=0))

    def record_event(self, stream: int = 7) -> tuple[int, int, float]:
        return stream, self.call("cudaEventRecord"), self._stream_free[0, stream]

    def synchronize_event(self, event: tuple[int, int, float]) -> None:
        self._hint("Event Sync", self._wait("cudaEventSynchronize", event[2]), -1, event)

    def stream_wait_event(self, stream: int, event: tuple[int, int, float]) -> None:
        self._stream_free[0, stream] = max(self._stream_free[0, stream], event[2] + 2)
        self._hint("Stream Wait Event", self.call("cudaStreamWaitEvent"), stream, event)

    def allocate(self, size: int, address: int = 0) -> None:
        self._allocated += size
        args = {"Bytes": size, "Addr": address, "Total Allocated": self._allocated, "Device Type": 1, "Device Id": 0}
        event = self._add("cpu_instant_event", "[memory]", self.now, 0, PID, self.tid, args)
        event["ph"] = "i"
        del event["dur"]

    def finish(self) -> "Run":
        """Ends the recording as the profiler does, after which `now` is the wall time."""
        with self.frame("torch/autograd/profiler.py(390): __exit__"):
            self.synchronize()
        self.events = [event for event in self.events if event["ph"]]
        return self

    def write(self, path: Path) -> Path:
        path.write_text(json.dumps({**self.metadata, "traceEvents": self.events}))
        return path

    def _add(self, category: str, name: str, start: float, duration: float, pid: int, tid: int, args: Event) -> Event:
        event = {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid}
        event |= {"ts": round(ORIGIN + start, 3), "dur": round(duration, 3), "args": args}
        self.events.append(event)
        return event

    def _run(
        self,
        category: str,
        name: str,
        duration: float,
        correlation: int,
        lane: tuple[int, int],
        gap: tuple[float, float] = (0.8, 1.8),
        **args: Any,
    ) -> float:
        start = max(self.now + self._random.uniform(1.5, 4), self._stream_free[lane] + self._random.uniform(*gap))
        args |= {"correlation": correlation, "device": lane[0], "stream": lane[1]}
        self._add(category, name, start, duration, *lane, args)
        self._stream_free[lane] = start + duration
        return start + duration

    def _wait(self, name: str, until: float) -> int:
        return self.call(name, max(2, until + self._random.uniform(3, 6) - self.now))

    def _hint(self, kind: str, correlation: int, stream: int, event: tuple[int, int, float]) -> None:
        if self._sync_events:
            args = {"correlation": correlation, "stream": stream, "wait_on_stream": event[0]}
            self._add("cuda_sync", kind, self.now, 1, 0, stream, args | {"wait_on_cuda_event_record_corr_id": event[1]})
