"""Spreads the ranks of a run over an executor. Each worker returns a small summary, and C++ merges them."""

import json
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import CancelledError, Executor, Future

from hotstep._capture.errors import HotstepError
from hotstep._engine import Engine
from hotstep._load import Options, Path, Result, flags_of, options_of


def summarise(path: str, words: Sequence[str]) -> str:
    return Engine().ask("summarise", *words, "--", path)


def absolute(paths: Path | Iterable[Path]) -> list[str]:
    """Workers have another working folder."""
    return [os.path.abspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]  # noqa: PTH100


def _submit(executor: Executor, file: str, words: Sequence[str]) -> Future[str]:
    try:
        return executor.submit(summarise, file, words)
    except RuntimeError as error:  # A pool whose worker has already died.
        failed: Future[str] = Future()
        failed.set_exception(error)
        return failed


def summaries_from(executor: Executor, paths: Sequence[str], options: Options) -> list[str]:
    words = flags_of(options)
    files = json.loads(Engine().ask("list", *words, "--", *paths))
    summaries, failures = [], []
    for file, future in [(file, _submit(executor, file, words)) for file in files]:
        try:
            summaries.append(future.result())
        except (Exception, CancelledError) as error:  # Bad input is a summary, so this is the executor's failure.
            failures.append(error)
            summaries.append(summarise(file, words))
    if failures:
        message = f"the workers failed on {len(failures)} of {len(files)} traces, so this process read those"
        warnings.warn(f"{message}: {failures[0]!r}", RuntimeWarning, stacklevel=3)
    return summaries


def analyze_many(
    paths: Path | Iterable[Path],
    *,
    executor: Executor | None = None,
    step_marker: str | None = None,
    phases: Mapping[str, str] | None = None,
    strict: bool = False,
) -> Result:
    """`load` for the ranks of one run, read by the workers of `executor`. They must see the same paths."""
    if not (files := absolute(paths)):
        raise HotstepError("analyze_many needs a folder or some traces")
    options = options_of(step_marker=step_marker, phases=phases, strict=strict)
    summaries = summaries_from(executor, files, options) if executor else []
    return Result(files, [*options, *(("summary", one) for one in summaries)])
