"""Chooses what `hotstep run` records: a pipeline call, a call of a named function, or else the whole script."""

import inspect
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from types import ModuleType
from typing import Any

from hotstep._capture.errors import CaptureError, say
from hotstep._capture.folder import RunFolder
from hotstep._capture.imports import when_imported
from hotstep._capture.options import Options
from hotstep._capture.patches import wrap_attribute
from hotstep._capture.session import Session
from hotstep._capture.targets import PIPELINE_BASES
from hotstep._capture.termination import saving


class CallRecorder:
    def __init__(self, options: Options, folder: RunFolder, wanted: int | None, around: str | None) -> None:
        self._options = options
        self._folder = folder
        self._wanted = wanted
        self._around = around
        self._process = os.getpid()
        self._calls = 0
        self._inside = threading.local()
        self._recording = threading.Lock()
        self._whole_script: Session | None = None
        self._function_found = False

    def watch_pipelines(self) -> None:
        for module, name in PIPELINE_BASES.items():
            when_imported(module, lambda imported, name=name: self._watch_subclasses(getattr(imported, name)))  # type: ignore[misc]

    def watch_function(self, module: ModuleType) -> None:
        *owners, name = str(self._around).partition(":")[2].split(".")
        owner: Any = module
        for part in owners:
            owner = getattr(owner, part, None)
        if not callable(getattr(owner, name, None)) or isinstance(getattr(owner, name), type):
            say(f"--around {self._around}: {module.__name__} has no such function")
            return
        self._function_found = True
        function = getattr(owner, name)
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise CaptureError(
                f"--around {self._around} is a generator, whose call runs none of its code; "
                "name a function that it calls, or the one that reads it"
            )
        setattr(owner, name, wrap_attribute(owner, name, lambda _: self._counted(())))

    def start_whole_script(self) -> None:
        """Whether the script calls a pipeline is not known until it does."""
        if self._around is None and self._wanted is None and self._calls == 0:
            when_imported("torch", lambda _: self._start_whole_script())

    def finish(self, *, complete: bool) -> None:
        if os.getpid() != self._process:
            return
        if self._whole_script is not None:
            self._whole_script.stop(complete=complete)
        elif self._around is not None and not self._function_found:
            say(f"--around {self._around}: the script never imported or defined it")
        elif self._calls < (self._wanted or 1):
            called = f"{self._around or 'a pipeline'} had {self._calls} calls, so there is no call {self._wanted or 1}"
            say(called if self._around or self._wanted else "the script never imported torch")
        elif self._wanted is None and self._calls == 1:
            say("the only call includes its warm-up; call it twice to see the steady state")

    def _start_whole_script(self) -> None:
        session = Session(self._options, (), self._sink(None), unattended=True)
        session.start()
        self._whole_script = session

    def _watch_subclasses(self, base: Any) -> None:
        def watch(pipeline: Any) -> None:
            if "__call__" in vars(pipeline):
                pipeline.__call__ = wrap_attribute(pipeline, "__call__", self._pipeline_call)

        def on_subclass(subclass: Any, /, **keywords: Any) -> None:
            super(base, subclass).__init_subclass__(**keywords)
            watch(subclass)

        watch(base)
        base.__init_subclass__ = classmethod(on_subclass)

    def _pipeline_call(self, pipeline: Any) -> AbstractContextManager[None] | None:
        session, whole = Session.current, self._whole_script
        can_choose = self._around is None and (whole is None or whole.can_stop_here())
        if self._around is None and not can_choose:
            say("a pipeline runs on another thread, which this recording cannot follow; pass --call N")
        counted = self._counted([pipeline]) if can_choose else None
        return counted or (None if session is None else session.annotator.pipeline_call(pipeline))

    def _counted(self, targets: Sequence[Any]) -> AbstractContextManager[None] | None:
        """A call made inside another is part of that one."""
        return None if getattr(self._inside, "call", False) or os.getpid() != self._process else self._call(targets)

    @contextmanager
    def _call(self, targets: Sequence[Any]) -> Iterator[None]:
        self._calls += 1
        if self._whole_script is not None:
            self._whole_script.stop(keep=False)
            self._whole_script = None
            if self._options.with_stack:
                say("recording stacks slowed the script down until its first call; pass --call N to avoid that")
        records = self._wanted in (None, self._calls) and self._recording.acquire(blocking=False)
        self._inside.call = True
        try:
            if records:
                yield from self._record(targets, self._calls)
            else:
                yield
        finally:
            self._inside.call = False
            if records:
                self._recording.release()

    def _record(self, targets: Sequence[Any], number: int) -> Iterator[None]:
        session = Session(self._options, targets, self._sink(number), unattended=True)
        session.start()
        complete = False
        try:
            # This call has already passed the point at which the session's own wrapper would label it.
            with session.annotator.pipeline_call(targets[0]) if targets else session.labels.span(str(self._around)):
                yield
            complete = True
        finally:
            with saving():
                session.stop(complete=complete)
            if not session.saved_any and self._folder.traces:
                say(f"call {number} left no trace, so the report is on an earlier call")

    def _sink(self, call: int | None) -> Callable[..., None]:
        def save(export: Callable[[str], object], cycle: int, facts: dict[str, Any], device: dict[str, Any]) -> None:
            # A call that failed does not replace one that went well.
            suffix = ("" if self._options.repeat == 1 else f".cycle{cycle}") + (
                "" if facts["complete"] or call is None else ".failed"
            )
            try:
                path = self._folder.add(export, suffix, facts | {"call": call}, device)
            except CaptureError as error:  # A full disk must not end the user's program.
                say(str(error))
            else:
                say(f"recorded {'the script' if call is None else f'call {call}'} in {path}")

        return save
