"""A driver reads CUDA_VISIBLE_DEVICES and its like once, when it is first probed, and starting a profiler probes it."""

import ast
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


def _texts_that_set(node: ast.AST) -> list[object]:
    """The names that a piece of code may give a value to, as in `environ[NAME] = x` or `environ.update(NAME=x)`."""
    if isinstance(node, ast.keyword):
        return [node.arg]
    names: list[ast.expr | None] = []
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
        names = [node.slice]
    elif isinstance(node, ast.Dict):
        names = node.keys
    elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "setdefault":
        names = [name for name in node.args[:1] if str(getattr(name, "value", "")) not in os.environ]
    return [name.value for name in names if isinstance(name, ast.Constant)]


def _set_in(source: bytes) -> set[str]:
    nodes = ast.walk(ast.parse(source)) if re.search(VARIABLE.encode(), source) else ()
    return {text for node in nodes for text in map(str, _texts_that_set(node)) if re.fullmatch(VARIABLE, text)}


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
            with contextlib.suppress(OSError, SyntaxError):
                variables.update(_set_in(Path(file).read_bytes()))
    return variables


class DeviceChoice:
    """Holds an action back for as long as the script looks like it has yet to choose its device."""

    def __init__(self, on_change: Callable[[str], None]) -> None:
        self.awaited: set[str] = set()
        self._process = os.getpid()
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
        is_main = os.getpid() == self._process and threading.current_thread() is threading.main_thread()
        if self._action is not None and is_main:
            action = self._action
            self.cancel()
            action()

    def cancel(self) -> None:
        self._action, self.awaited = None, set()
        self._signs_of_work.undo()
