"""How the operating system treats one thread, so that a report can tell a busy machine from a slow program."""

import threading
import time
from pathlib import Path


class SchedulingMeter:
    """Follows the thread that made it, from `restart` on. Only Linux tells how long a thread waited for a core."""

    def __init__(self) -> None:
        task = Path(f"/proc/self/task/{threading.get_native_id()}")
        self._times, self._status = task / "schedstat", task / "status"
        self._start: dict[str, float] | None = None

    def restart(self) -> None:
        self._start = self._read()

    def since_start(self) -> dict[str, float] | None:
        now = self._read()
        return None if now is None or self._start is None else {key: now[key] - self._start[key] for key in now}

    def _read(self) -> dict[str, float] | None:
        try:
            running, waiting = self._times.read_bytes().split()[:2]
            switches = self._status.read_bytes().partition(b"nonvoluntary_ctxt_switches:")[2].split()[0]
        except (OSError, LookupError, ValueError):
            return None
        return {
            "wall_s": time.perf_counter(),
            "cpu_s": int(running) / 1e9,
            "waiting_s": int(waiting) / 1e9,
            "involuntary_switches": int(switches),
        }
