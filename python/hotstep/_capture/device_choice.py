"""A driver reads CUDA_VISIBLE_DEVICES and its like once, when it is first probed, and starting a profiler probes it."""

import contextlib
import os
import re
import sys
import sysconfig
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hotstep._capture.patches import Patches

VARIABLE = r"(?:CUDA|HIP|ROCR|HABANA)_VISIBLE_(?:DEVICES|MODULES)|CUDA_DEVICE_ORDER|ZE_AFFINITY_MASK"
NOT_JUST_READ = re.compile(rf"""^[^#\n]*?(?<!get\(["'])(?<!getenv\(["'])\b({VARIABLE})\b""", re.MULTILINE)


def _set_in_users_code() -> set[str]:
    libraries = (sysconfig.get_path("stdlib"), str(Path(__file__).parents[1]))
    files = {getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())}
    variables: set[str] = set()
    for file in files:
        if (
            isinstance(file, str)
            and file.endswith(".py")
            and not file.startswith(libraries)
            and "-packages" not in file
        ):
            with contextlib.suppress(OSError):
                variables.update(NOT_JUST_READ.findall(Path(file).read_text(errors="replace")))
    return variables


class DeviceChoice:
    """Holds an action back for as long as the script looks like it has yet to choose its device."""

    def __init__(self, on_change: Callable[[str], None]) -> None:
        self.awaited: set[str] = set()
        self._set: set[str] = set()
        self._action: Callable[[], None] | None = None
        self._signs_of_work = Patches()
        assign = type(os.environ).__setitem__

        def noting_assignment(environment: Any, name: Any, value: Any) -> None:
            is_choice = isinstance(name, str) and re.fullmatch(VARIABLE, name)
            if is_choice and environment.get(name) != value:
                on_change(name)
            assign(environment, name, value)
            if is_choice:
                self._set.add(name)
                if self.awaited <= self._set:
                    self.go_on()

        type(os.environ).__setitem__ = noting_assignment  # type: ignore[method-assign]

    def once_made(self, action: Callable[[], None]) -> None:
        import torch

        self.awaited = _set_in_users_code() - self._set
        if not self.awaited:
            action()
            return
        self._action = action
        # The script may set it only for some arguments.
        self._signs_of_work.wrap_attribute(torch.nn.Module, "__call__", self.go_on)
        self._signs_of_work.wrap_attribute(torch.cuda, "synchronize", self.go_on)

    def go_on(self, _: object = None) -> None:
        if self._action is not None and threading.current_thread() is threading.main_thread():
            action = self._action
            self.cancel()
            action()

    def cancel(self) -> None:
        self._action, self.awaited = None, set()
        self._signs_of_work.undo()
