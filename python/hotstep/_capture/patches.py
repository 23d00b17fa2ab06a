"""Wraps methods for a while.

Methods are wrapped on the class, and a module at `__call__`. That is outside whatever torch.compile or an offloading
hook has put around `forward`, so no guard sees it, and a deep copy of the object carries nothing of it.
"""

import copy
import functools
import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from typing import Any

# Given the object whose method is called, returns the context to call it in, or None to leave the call alone.
Around = Callable[[Any], AbstractContextManager[Any] | None]
_ABSENT = object()


def is_compiling() -> bool:
    """Ask this before reading any state: Dynamo would guard on the state, and compile again when it changes."""
    import torch

    return torch.compiler.is_compiling()


def wrap(function: Callable[..., Any], around: Around) -> Callable[..., Any]:
    @functools.wraps(function, updated=())
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        context = None if is_compiling() else around(args[0] if args else None)
        if context is None:
            return function(*args, **kwargs)
        with context:
            return function(*args, **kwargs)

    @functools.wraps(function, updated=())
    async def async_wrapper(*args: Any, **kwargs: Any) -> Any:
        context = around(args[0] if args else None)
        if context is None:
            return await function(*args, **kwargs)
        with context:
            return await function(*args, **kwargs)

    @functools.wraps(function, updated=())
    def generator_wrapper(*args: Any, **kwargs: Any) -> Any:
        """Wraps each resumption, since the time between two is the reader's."""
        if is_compiling():
            return (yield from function(*args, **kwargs))
        with closing(function(*args, **kwargs)) as values:
            resume, given = values.send, None
            while True:
                try:
                    with around(args[0] if args else None) or nullcontext():
                        value = resume(given)
                except StopIteration as end:
                    return end.value
                try:
                    resume, given = values.send, (yield value)
                except Exception as error:
                    resume, given = values.throw, error

    if inspect.isgeneratorfunction(function):
        return generator_wrapper
    return async_wrapper if inspect.iscoroutinefunction(function) else wrapper


def wrap_attribute(owner: Any, name: str, around: Around) -> Any:
    """What to store under `name` on a class or a Python module, so that it binds as it did."""
    stored = inspect.getattr_static(owner, name)
    if isinstance(stored, staticmethod | classmethod):
        return type(stored)(wrap(stored.__func__, around))
    if inspect.isclass(owner) and not hasattr(stored, "__get__"):
        return staticmethod(wrap(stored, around))
    return wrap(getattr(owner, name), around)


class _Override:
    """Stands in for a callable that is stored on an instance, as after `vae.decode = torch.compile(vae.decode)`."""

    def __init__(self, function: Callable[..., Any], around: Around) -> None:
        self.__wrapped__ = function
        self._around = around
        self._wrapper = wrap(function, around)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._wrapper(*args, **kwargs)

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Override":
        return _Override(copy.deepcopy(self.__wrapped__, memo), self._around)


# Wrappers that are no longer wanted but lie under another, each with what it replaced.
_retired: dict[int, tuple[Any, Any]] = {}


class Patches:
    def __init__(self) -> None:
        self._made: dict[tuple[int, str], tuple[Any, Any, Any]] = {}

    def wrap_method(self, instance: Any, name: str, around: Around) -> None:
        """Wraps it for every instance of the class, unless this one has its own."""
        if inspect.isclass(instance) or inspect.ismodule(instance):
            self.wrap_attribute(instance, name, around)
        elif name == "__call__" and type(instance).__module__.startswith("torch.nn.modules."):
            # torch's own classes are used all over a model, so this takes the slot that Module.compile() fills.
            inner = instance._compiled_call_impl or instance._call_impl
            self._replace(instance, "_compiled_call_impl", lambda: wrap(inner, lambda _: around(instance)))
        elif name in getattr(instance, "__dict__", {}) and not name.startswith("__"):
            self._replace(instance, name, lambda: _Override(vars(instance)[name], lambda _: around(instance)))
        else:
            self.wrap_attribute(type(instance), name, around)

    def wrap_attribute(self, owner: Any, name: str, around: Around) -> None:
        self._replace(owner, name, lambda: wrap_attribute(owner, name, around))

    def put(self, owner: Any, name: str, value: Any) -> None:
        self._replace(owner, name, lambda: value)

    def undo(self) -> None:
        """Leaves alone whatever the user has put in a patch's place since."""
        while self._made:
            (_, name), (owner, before, ours) = self._made.popitem()
            _retired[id(ours)] = (ours, before)
            while (entry := _retired.pop(id(vars(owner).get(name)), None)) is not None:
                delattr(owner, name) if entry[1] is _ABSENT else _store(owner, name, entry[1])

    def _replace(self, owner: Any, name: str, make: Callable[[], Any]) -> None:
        made = self._made.get((id(owner), name))
        if made is None or (not inspect.isclass(owner) and vars(owner).get(name) is not made[2]):
            before, ours = vars(owner).get(name, _ABSENT), make()
            _store(owner, name, ours)
            self._made[id(owner), name] = (owner, before, ours)


def _store(owner: Any, name: str, value: Any) -> None:
    if inspect.isclass(owner):
        setattr(owner, name, value)
    else:
        vars(owner)[name] = value  # Pipelines and modules give __setattr__ side effects.
