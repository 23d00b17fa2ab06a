"""Chooses what `hotstep run` records: training, a call of a pipeline, `generate` or a named function, or all of it."""

import inspect
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from hotstep._capture import devices
from hotstep._capture.device_choice import DeviceChoice
from hotstep._capture.errors import CaptureError, say
from hotstep._capture.folder import RunFolder
from hotstep._capture.imports import when_imported
from hotstep._capture.options import Options
from hotstep._capture.patches import wrap_attribute
from hotstep._capture.saving import Export
from hotstep._capture.session import ONCE_ON_GAUDI, Session
from hotstep._capture.targets import PIPELINE_BASES
from hotstep._capture.termination import saving
from hotstep._capture.training import before_optimizer_steps

NOTABLE_WASTE_S = 5.0


@dataclass(frozen=True)
class Wanted:
    call: int | None
    around: str | None
    whole_script: bool


def _has_pipelines() -> bool:
    return "diffusers" in sys.modules


class CallRecorder:
    def __init__(self, options: Options, folder: RunFolder, wanted: Wanted) -> None:
        self._options = options
        self._folder = folder
        self._wanted = wanted.call
        self._around = wanted.around
        self._wants_whole = wanted.whole_script  # Training asks for that too.
        self._process = os.getpid()
        self._calls = 0
        self._inside = threading.local()
        self._recording = threading.Lock()
        self._whole_script: Session | None = None
        self._function_found = False
        self._has_trained = False
        self._has_called_pipeline = False
        self._saving_s: list[float] = []
        self._saved_call: int | None = None
        self._said: set[str] = set()
        self._device_choice = DeviceChoice(self._device_variable_changes)

    def watch(self) -> None:
        when_imported("transformers.generation.utils", self._watch_generate)
        if self._around is None and self._wanted is None:
            when_imported("torch", lambda _: before_optimizer_steps(self._optimizer_steps))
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
            when_imported("torch", lambda _: self._start_once_device_is_chosen())

    def finish(self, *, complete: bool) -> None:
        if os.getpid() != self._process:
            return
        awaited = ", ".join(sorted(self._device_choice.awaited))
        if self._whole_script is not None:
            self._whole_script.stop(complete=complete)
            if self._saved_call is not None:
                say(f"the training left no whole trace, so the report is on call {self._saved_call}")
        elif awaited:
            say(f"recording waited for the script to set {awaited} or call a module; name what to record with --around")
        elif self._around is not None and not self._function_found:
            say(f"--around {self._around}: the script never imported or defined it")
        elif self._calls < (self._wanted or 1):
            called = f"{self._around or 'a pipeline'} had {self._calls} calls, so there is no call {self._wanted or 1}"
            say(called if self._around or self._wanted else "the script never imported torch")
        elif self._wanted is None and self._calls == 1:
            say("the only call includes its warm-up; call it twice to see the steady state")
        elif (wasted := sum(self._saving_s[:-1])) > NOTABLE_WASTE_S:
            say(f"saving earlier calls, in case of a kill, took {wasted:.0f} s; --call {self._calls} avoids that")
        try:
            self._folder.keep_latest()
        except (CaptureError, OSError) as error:
            say(f"the trace stays uncompressed: {error}")

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            say(message)

    def _device_variable_changes(self, variable: str) -> None:
        if self._whole_script is not None and self._options.device != "cpu" and os.getpid() == self._process:
            self._say_once(
                f"warning: the script set {variable} after recording began, which may be too late to choose a device; "
                "set it before hotstep starts"
            )

    def _start_once_device_is_chosen(self) -> None:
        if self._options.device == "cpu":
            self._start_whole_script()
        else:
            self._device_choice.once_made(self._start_unless_a_call_needs_the_profiler)

    def _start_unless_a_call_needs_the_profiler(self) -> None:
        if self._wants_whole or not (_has_pipelines() and devices.choose(self._options.device).profiles_once):
            self._start_whole_script()

    def _optimizer_steps(self) -> None:
        """Training goes before any call, since a pipeline or `generate` is then its validation."""
        if self._has_trained or getattr(self._inside, "call", False) or os.getpid() != self._process:
            return
        self._has_trained = True
        if self._whole_script is None:
            if (
                Session.current is not None
                or Session.is_spent
                or threading.current_thread() is not threading.main_thread()
            ):
                say("the script also trains, which is not recorded; pass --whole-script for that")
                return
            self._device_choice.cancel()
            self._start_whole_script()
        if self._calls and not self._wants_whole:
            self._note_validation()
        self._wants_whole = True
        if self._options.active is None:
            say("recording every training step; flags such as --wait 5 --active 3 keep the trace small")

    def _note_validation(self) -> None:
        self._say_once("the script trains, so the training is recorded; --call N records one of its sampling calls")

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

    def _watch_generate(self, module: ModuleType) -> None:
        module.GenerationMixin.generate = wrap_attribute(module.GenerationMixin, "generate", self._generate_call)

    def _pipeline_call(self, pipeline: Any) -> AbstractContextManager[None] | None:
        if not self._has_called_pipeline and self._around is None and not getattr(self._inside, "call", False):
            self._has_called_pipeline, self._calls = True, 0  # Any so far were of `generate`.
        counted = self._counted([pipeline]) if self._can_choose() else None
        session = Session.current
        return counted or (None if session is None else session.annotator.pipeline_call(pipeline))

    def _generate_call(self, model: Any) -> AbstractContextManager[None] | None:
        """Beside a pipeline, it only writes the prompt."""
        counted = self._counted([model.generate]) if not _has_pipelines() and self._can_choose() else None
        session = Session.current
        return counted or (None if session is None else session.annotator.generate_call(model))

    def _can_choose(self) -> bool:
        whole = self._whole_script
        if self._wants_whole:
            self._device_choice.go_on()
            if self._has_trained:
                self._note_validation()
        elif whole is not None and Session.is_spent:
            self._say_once(f"{ONCE_ON_GAUDI}, so the whole script is recorded; pass --call N for one call")
        elif whole is not None and not whole.can_stop_here():
            self._say_once("a call runs on another thread, which this recording cannot follow; pass --call N")
        else:
            return self._around is None
        return False

    def _counted(self, targets: Sequence[Any]) -> AbstractContextManager[None] | None:
        """A call made inside another is part of that one."""
        return None if getattr(self._inside, "call", False) or os.getpid() != self._process else self._call(targets)

    @contextmanager
    def _call(self, targets: Sequence[Any]) -> Iterator[None]:
        self._calls += 1
        self._device_choice.cancel()
        if self._whole_script is not None:
            self._whole_script.stop(keep=False)
            self._whole_script = None
            if self._options.with_stack:
                say("recording stacks slowed the script down until its first call; pass --call N to avoid that")
        if Session.is_spent and self._wanted is None:
            self._say_once(f"{ONCE_ON_GAUDI}, so only the first call is recorded; pass --call N for another")
        is_wanted = self._wanted in (None, self._calls) and not Session.is_spent
        records = is_wanted and self._recording.acquire(blocking=False)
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
            with session.annotator.call_of(targets[0]) if targets else session.labels.span(str(self._around)):
                yield
            complete = True
        finally:
            began = time.monotonic()
            with saving():
                session.stop(complete=complete)
            self._saving_s.append(time.monotonic() - began)
            if self._saved_call != number and self._folder.traces:
                say(f"call {number} left no trace, so the report is on an earlier call")

    def _sink(self, call: int | None) -> Callable[..., None]:
        def save(export: Export, cycle: int, facts: dict[str, Any], device: dict[str, Any]) -> None:
            # A call that failed does not replace one that went well.
            suffix = ("" if self._options.repeat == 1 else f".cycle{cycle}") + (
                "" if facts["complete"] or (call is None and self._saved_call is None) else ".failed"
            )
            may_be_replaced = call is not None and self._wanted is None and not suffix and not Session.is_spent
            try:
                with saving():
                    path = self._folder.add(export, suffix, facts | {"call": call}, device, for_now=may_be_replaced)
            except CaptureError as error:  # A full disk must not end the user's program.
                say(str(error))
            else:
                if facts["complete"] or call is not None:
                    self._saved_call = call
                place = path.parent if may_be_replaced else path
                say(f"recorded {'the script' if call is None else f'call {call}'} in {place}")

        return save
