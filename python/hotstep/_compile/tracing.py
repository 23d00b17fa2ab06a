"""Times Dynamo's tracing, by bytecode handler and by the function being traced."""

import contextlib
import dis
import functools
import os
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from types import CodeType
from typing import Any

from hotstep._compile.clock import Clock
from hotstep._compile.internals import MissingInternalError, internal

Function = tuple[str, int, str]


def _end_with_tracing(clock: Clock[Any]) -> None:
    """The backend runs inside the handler that returns or breaks the graph. torch's own span ends at this point too."""
    usual = internal("output_graph", "OutputGraph.compile_subgraph")

    @functools.wraps(usual)
    def compile_subgraph(*args: Any, **kwargs: Any) -> Any:
        clock.close_all()
        return usual(*args, **kwargs)

    internal("output_graph", "OutputGraph").compile_subgraph = compile_subgraph


def _family(base: type) -> set[Any]:
    return {base}.union(*map(_family, base.__subclasses__()))


class HandlerTimes:
    def __init__(self) -> None:
        self._clock: Clock[str] = Clock()

    def install(self) -> None:
        """Each translator class has its own table, filled at import, so patching the methods would do nothing."""
        internal("symbolic_convert", "InstructionTranslatorBase.dispatch_table")
        _end_with_tracing(self._clock)
        for translator in _family(internal("symbolic_convert", "InstructionTranslatorBase")):
            table = vars(translator).get("dispatch_table", [])
            table[:] = [handler and self._timed(dis.opname[opcode], handler) for opcode, handler in enumerate(table)]

    def rows(self) -> list[dict[str, Any]]:
        return [{"name": name, **times} for name, times in self._clock.rows()]

    def _timed(self, name: str, handler: Callable[..., Any]) -> Callable[..., Any]:
        def timed_handler(*args: Any) -> Any:
            span = self._clock.open(name)
            try:
                return handler(*args)
            finally:
                self._clock.close(span)

        return timed_handler


@functools.cache
def _is_users(file: str) -> bool:
    """Libraries other than torch count as the user's: a model's code is often in one."""
    if file.startswith("<"):
        return False
    path = Path(os.path.realpath(file))
    if path.is_relative_to(Path(str(sys.modules["torch"].__file__)).resolve().parent):
        return False
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return is_installed or not path.is_relative_to(Path(sysconfig.get_path("stdlib")).resolve())


def _as_written(code: CodeType) -> Function:
    """The rest of a function after a graph break is a code object of its own."""
    if code.co_name.startswith("torch_dynamo_resume_in"):
        with contextlib.suppress(MissingInternalError, KeyError, AttributeError):
            code = internal("resume_execution", "ContinueExecutionCache.generated_code_metadata")[code].code
    return code.co_filename, code.co_firstlineno, getattr(code, "co_qualname", code.co_name)


class FunctionTimes:
    def __init__(self) -> None:
        self._clock: Clock[Function] = Clock()

    def install(self) -> None:
        usual = internal("symbolic_convert", "InstructionTranslatorBase.run")
        _end_with_tracing(self._clock)

        @functools.wraps(usual)
        def run(translator: Any, *args: Any, **kwargs: Any) -> Any:
            code = getattr(translator, "f_code", None)
            if code is None or not _is_users(code.co_filename):
                return usual(translator, *args, **kwargs)
            span = self._clock.open(_as_written(code))
            try:
                return usual(translator, *args, **kwargs)
            finally:
                self._clock.close(span)

        internal("symbolic_convert", "InstructionTranslatorBase").run = run

    def rows(self) -> list[dict[str, Any]]:
        rows = self._clock.rows()
        return [{"file": file, "line": line, "function": name, **times} for (file, line, name), times in rows]
