"""Notices the steps of torch's optimizers."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from hotstep._capture.patches import Patches, is_compiling


def before_optimizer_steps(action: Callable[[], None]) -> None:
    from torch.optim.optimizer import register_optimizer_step_pre_hook

    register_optimizer_step_pre_hook(lambda *_: None if is_compiling() else action())


class Iterations:
    """Tells of the end of each training iteration: a step of the leading optimizer, where there are several."""

    def __init__(self, patches: Patches, on_end: Callable[[], None], only: Any = None) -> None:
        from torch.autograd.profiler import record_function
        from torch.optim.optimizer import register_optimizer_step_post_hook

        self._on_end = on_end
        self._only = only
        self._stepped: set[int] = set()  # The leader, and those that have stepped since it did.
        self._has_ended = False
        self.release = register_optimizer_step_post_hook(self._note_step).remove
        # Hooks run inside the optimizer's own span, which must close before the profiler moves on.
        patches.wrap_attribute(record_function, "__exit__", self._span_closes)

    def _note_step(self, optimizer: Any, *_: object) -> None:
        if is_compiling() or (self._only is not None and optimizer is not self._only):
            return
        self._has_ended = not self._stepped or id(optimizer) in self._stepped
        if self._has_ended:
            self._stepped.clear()
        self._stepped.add(id(optimizer))

    def _span_closes(self, span: Any) -> AbstractContextManager[None] | None:
        return self._then_end() if self._has_ended and span.name.startswith("Optimizer.step#") else None

    @contextmanager
    def _then_end(self) -> Iterator[None]:
        self._has_ended = False
        yield
        self._on_end()
