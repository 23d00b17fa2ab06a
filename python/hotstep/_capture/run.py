"""The public face of recording."""

import atexit
import inspect
import os
import uuid
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from types import TracebackType
from typing import Any, TypeVar, cast

from hotstep._capture.errors import CaptureError, require
from hotstep._capture.folder import RunFolder
from hotstep._capture.options import Options, resolve
from hotstep._capture.patches import Patches, is_compiling, wrap
from hotstep._capture.saving import Export
from hotstep._capture.session import Session
from hotstep._report import Report

Function = TypeVar("Function", bound=Callable[..., Any])


class Run:
    """A recording, made by `profile`. Use it in a `with` block, or call `start` and `stop`."""

    def __init__(self, targets: Sequence[Any], options: Options) -> None:
        self._targets = targets
        self._options = options
        self._folder = RunFolder(options, uuid.uuid4().hex)
        self._session: Session | None = None

    @property
    def output_dir(self) -> Path:
        return self._folder.path

    @property
    def traces(self) -> list[Path]:
        """The traces written so far, one for each cycle."""
        return self._folder.traces

    def start(self) -> "Run":
        if self._options.enabled:
            require("torch")
            folder = RunFolder(self._options, uuid.uuid4().hex) if self.traces else self._folder
            folder.prepare()
            session = Session(self._options, self._targets, self._save)
            session.start()
            self._folder, self._session = folder, session
            atexit.register(self._stop, complete=False)  # torch crashes if Python ends while it records.
        return self

    def step(self) -> None:
        """Call this at the end of each iteration. A pipeline's steps need no such call."""
        if self._session is not None:
            self._session.step()

    def stop(self) -> None:
        self._stop(complete=True)

    def report(self, *, verbose: bool = False, project_steps: int | None = None, show: bool = True) -> Report | None:
        """Prints the report on the last trace, and returns it. Does nothing when recording is off."""
        if not self._options.enabled:
            return None
        if not self.traces:
            raise CaptureError("stop the recording first" if self._session else "nothing was recorded")
        flags = ["--verbose"] * verbose + (["--project-steps", str(project_steps)] if project_steps else [])
        report = Report(self.traces[-1], flags)
        if show:
            print(report, end="")
        return report

    def __enter__(self) -> "Run":
        return self.start()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._stop(complete=kind is None)

    def _stop(self, *, complete: bool) -> None:
        session, self._session = self._session, None
        atexit.unregister(self._stop)
        try:
            if session is not None:
                session.stop(complete=complete)
        finally:
            _Label.undo_all()

    def _save(self, export: Export, cycle: int, facts: dict[str, Any], device: dict[str, Any]) -> None:
        self._folder.add(export, "" if self._options.repeat == 1 else f".cycle{cycle}", facts, device)


def profile(
    *targets: Any,
    with_stack: bool | None = None,
    record_shapes: bool | None = None,
    profile_memory: bool | None = None,
    wait: int | None = None,
    warmup: int | None = None,
    active: int | None = None,
    repeat: int | None = None,
    name: str | None = None,
    output_dir: str | os.PathLike[str] | None = None,
    device: str | None = None,
    sync_phases: bool | None = None,
) -> Run:
    """Records a run, and labels the parts of any pipelines, modules or schedulers given.

    With a pipeline, an optimizer or a model's `generate` among them, its steps drive the schedule.

    An option left at None comes from its HOTSTEP_* variable, or else its default. `active=0` turns everything off.
    """
    given = dict(locals())
    return Run([target for target in targets if target is not None], resolve(given))


def _span(name: str) -> AbstractContextManager[None] | None:
    return None if Session.current is None else Session.current.labels.span(name)


class _Label:
    _on_methods: list["_Label"] = []  # noqa: RUF012 - shared on purpose

    def __init__(self, name: str) -> None:
        self._name = name
        self._open: list[AbstractContextManager[None] | None] = []
        self._patches: Patches | None = None

    def put_on(self, target: Any, method: str) -> "_Label":
        if not callable(getattr(target, method, None)):
            raise CaptureError(f"a {type(target).__name__} has no method {method!r} to annotate")
        any_instance = isinstance(target, type) or not hasattr(type(target), method)
        self._patches = Patches()
        self._patches.wrap_method(
            target, method, lambda self_: _span(self._name) if any_instance or self_ is target else None
        )
        _Label._on_methods.append(self)
        return self

    @staticmethod
    def undo_all() -> None:
        while _Label._on_methods:
            _Label._on_methods.pop().__exit__()

    def __call__(self, function: Function) -> Function:
        if self._patches is not None:
            raise CaptureError("annotate(obj) labels obj in place; call obj itself, not what annotate returned")
        return cast(Function, wrap(function, lambda _: _span(self._name)))

    def __enter__(self) -> None:
        if self._patches is None and not is_compiling():
            self._open.append(span := _span(self._name))
            if span is not None:
                span.__enter__()

    def __exit__(self, *_: object) -> None:
        if self._patches is not None:
            self._patches.undo()
        elif not is_compiling() and (span := self._open.pop()) is not None:
            span.__exit__(None, None, None)


def annotate(target: Any, method: str = "__call__", *, name: str | None = None) -> Any:
    """Adds a label of your own. It does nothing outside a recording, or inside compiled code.

    `annotate("name")` is a context manager and a decorator, as is a bare `@annotate`.
    `annotate(module)` and `annotate(obj, "method")` label each
    call from now until the recording stops, or until the end of their own `with` block.
    """
    if isinstance(target, str):
        return _Label(target)
    if inspect.isfunction(target):
        return _Label(name or target.__name__)(target)
    if inspect.ismethod(target):
        target, method = target.__self__, target.__name__
    owner = getattr(target, "__name__", type(target).__name__)
    return _Label(name or (owner if method == "__call__" else f"{owner}.{method}")).put_on(target, method)
