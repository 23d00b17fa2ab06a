"""Checks for a project's own tests. They need no GPU."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from hotstep._audit.result import Audit, audit, failure_of_limit
from hotstep._capture.targets import is_pipeline

__all__ = ["assert_no_syncs_in_loop"]


@contextlib.contextmanager
def _checking(targets: Sequence[Any], allow: Sequence[str]) -> Iterator[Audit]:
    __tracebackhide__ = True
    with audit(*targets, allow=allow) as result:
        yield result
    if failure := failure_of_limit(result.to_dict(), 0):
        raise AssertionError(f"{failure}\n{result}")


def assert_no_syncs_in_loop(target: Any = None, /, *args: Any, allow: Sequence[str] = (), **kwargs: Any) -> Any:
    """Raises AssertionError, with each site and its fix, if the host waits for the device inside the main loop.

    Given a function, or a pipeline and its arguments, it makes the call and returns the result. Given only a pipeline
    or a module, or nothing, it is a context manager. A run in which no loop uses the device raises CaptureError.
    """
    __tracebackhide__ = True
    is_model = is_pipeline(target) or hasattr(target, "parameters")
    if target is None or (is_model and not args and not kwargs):
        return _checking([target], allow)
    with _checking([target] if is_model else [], allow):
        return target(*args, **kwargs)
