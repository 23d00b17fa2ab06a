"""Runs the user's script as `__main__`, in the process that `hotstep run` starts for it."""

import ast
import contextlib
import importlib.util
import json
import re
import sys
import threading
import traceback
import warnings
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NoReturn

from hotstep._capture.calls import CallRecorder, Wanted
from hotstep._capture.errors import CaptureError, CaptureWarning, require, say
from hotstep._capture.folder import RunFolder
from hotstep._capture.imports import when_imported
from hotstep._capture.options import Options
from hotstep._capture.termination import exit_with, unwinding_on_sigterm

HOOK = "__hotstep__"


@dataclass(frozen=True)
class Job:
    script: str | None
    module: str | None
    arguments: list[str]
    call: int | None
    around: str | None
    options: dict[str, Any]
    run_id: str
    whole_script: bool = False

    def check(self, command: str = "run") -> None:
        if (self.script is None) == (self.module is None):
            raise CaptureError(f"name either a script or, with -m, a module; see `hotstep {command} --help`")
        if self.script is not None and not Path(self.script).is_file():
            raise CaptureError(f"{self.script}: no such script")
        if self.whole_script and (self.call is not None or self.around is not None):
            raise CaptureError("--whole-script cannot go with --call or --around, which record one call")
        if self.call is not None and self.call < 1:
            raise CaptureError("--call counts from 1")
        if self.around is not None and not re.fullmatch(r"[\w.-]+:\w+(\.\w+)*", self.around):
            raise CaptureError(f"--around '{self.around}' must have the form module:function or module:Class.method")


def _find_module(name: str) -> ModuleSpec:
    try:
        spec = importlib.util.find_spec(name)
        if spec is not None and spec.submodule_search_locations is not None:
            spec = importlib.util.find_spec(f"{name}.__main__")
    except ModuleNotFoundError as error:
        if not name.startswith(str(error.name)):
            raise
        spec = None
    if spec is None or spec.origin is None or not spec.origin.endswith(".py"):
        raise CaptureError(f"-m {name}: no such module with Python source to run")
    return spec


def _is_set_up(statement: ast.stmt) -> bool:
    """Imports, definitions, and the settings that must come before torch starts."""
    if isinstance(
        statement, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Pass
    ):
        return True
    if isinstance(statement, ast.Try | ast.If):
        return all(map(_is_set_up, statement.body))
    if not isinstance(statement, ast.Assign | ast.AnnAssign | ast.Expr):
        return False
    calls = (ast.unparse(node.func) for node in ast.walk(statement) if isinstance(node, ast.Call))
    return all(re.match(r"(os|sys|warnings|logging|pathlib|Path|str)\b", call) for call in calls)


def _instrumented(path: Path, defines: str | None) -> CodeType:
    """Adds a call where the set-up ends, and one after the definition of `defines`. Line numbers stay as they are."""
    tree = ast.parse(path.read_bytes(), str(path))

    def insert(index: int, method: str) -> None:
        call = ast.parse(f"{HOOK}.{method}()").body[0]
        for node in ast.walk(call):
            ast.copy_location(node, tree.body[min(index, len(tree.body) - 1)])
        tree.body.insert(index, call)

    if tree.body:
        insert(
            next((index for index, one in enumerate(tree.body) if not _is_set_up(one)), len(tree.body)), "set_up_ends"
        )
    for index in reversed(range(len(tree.body))):
        if defines is not None and getattr(tree.body[index], "name", None) == defines:
            insert(index + 1, "defined")
    return compile(tree, str(path), "exec", dont_inherit=True)


@dataclass(frozen=True)
class _Hooks:
    recorder: CallRecorder | None

    def set_up_ends(self) -> None:
        if self.recorder is not None:
            self.recorder.start_whole_script()

    def defined(self) -> None:
        if self.recorder is not None:
            self.recorder.watch_function(sys.modules["__main__"])


def _execute(job: Job, recorder: CallRecorder | None) -> None:
    sys.path.insert(0, str(Path(job.script).resolve().parent if job.script else Path.cwd()))
    watched, _, function = (job.around or "").partition(":")
    if recorder is not None:
        recorder.watch()
        if watched not in ("", "__main__"):
            when_imported(watched, recorder.watch_function)
    spec = _find_module(job.module) if job.module else None
    path = Path(str(spec.origin if spec else job.script)).absolute()
    in_script = watched in ("__main__", job.module or path.stem)

    main_module = ModuleType("__main__")
    vars(main_module).update(
        {"__file__": str(path), "__spec__": spec, "__package__": spec and spec.parent, HOOK: _Hooks(recorder)}
    )
    sys.modules["__main__"] = main_module
    sys.argv = [job.script or str(path), *job.arguments]
    exec(_instrumented(path, function.partition(".")[0] if in_script else None), vars(main_module))


def _print_failure(error: BaseException) -> None:
    if isinstance(error, CaptureError):
        say(str(error))
        return
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_code.co_filename in (__file__, ast.__file__):
        frames = frames.tb_next
    sys.excepthook(type(error), error.with_traceback(frames), frames)
    if isinstance(error, ModuleNotFoundError) and error.name == "diffusers":
        try:
            require("diffusers")
        except CaptureError as missing:
            say(str(missing))


def _show_warnings_as_lines() -> None:
    usual = warnings.formatwarning

    def format_warning(message: Any, category: type[Warning], *rest: Any, **named: Any) -> str:
        return (
            f"hotstep: warning: {message}\n" if category is CaptureWarning else usual(message, category, *rest, **named)
        )

    warnings.formatwarning = format_warning


def _status_of(job: Job, recorder: CallRecorder | None) -> Any:
    try:
        _execute(job, recorder)
    except SystemExit as request:
        return request.code
    except BaseException as error:
        _print_failure(error)
        traceback.clear_frames(error.__traceback__)  # Frees the tensors of a run that ran out of memory.
        return 2 if isinstance(error, CaptureError) else 130 if isinstance(error, KeyboardInterrupt) else 1
    return 0


def run_to_end(job: Job, recorder: CallRecorder | None = None) -> Any:
    """Returns the script's exit status, for `exit_with` once everything is saved."""
    _show_warnings_as_lines()
    try:
        with unwinding_on_sigterm():
            status = _status_of(job, recorder)
            if not status:
                # The script is not over while its threads run. This is the interpreter's own way to wait for them.
                with contextlib.suppress(AttributeError, KeyboardInterrupt):
                    threading._shutdown()  # type: ignore[attr-defined]
    except SystemExit as request:
        return request.code
    return status


def note_child_processes() -> None:
    """Python imports these only to start one. Forks are left out, since most are a DataLoader's."""
    if any(f"multiprocessing.popen_{way}" in sys.modules for way in ("spawn_posix", "forkserver")):
        say("the script started other processes, which are not followed; use hotstep's Python API inside them")


def main() -> NoReturn:
    job = Job(**json.loads(sys.argv[1]))
    options = Options(**job.options)
    wanted = Wanted(job.call, job.around, job.whole_script)
    recorder = CallRecorder(options, RunFolder(options, job.run_id), wanted) if options.enabled else None
    status = run_to_end(job, recorder)
    if recorder is not None:
        recorder.finish(complete=not status)
        note_child_processes()
    exit_with(status)
