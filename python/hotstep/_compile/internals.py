"""Reaches parts of Dynamo that any version of torch may move."""

import importlib
from typing import Any


class MissingInternalError(Exception):
    """The message is the internal's full name."""


def internal(module: str, name: str) -> Any:
    """`module` lies in torch._dynamo, and `name` may have dots."""
    try:
        found: Any = importlib.import_module(f"torch._dynamo.{module}")
        for part in name.split("."):
            found = getattr(found, part)
    except (ImportError, AttributeError):
        raise MissingInternalError(f"torch._dynamo.{module}.{name}") from None
    return found


def compiles_so_far() -> int:
    try:
        return int(sum(internal("convert_frame", "FRAME_COMPILE_COUNTER").values()))
    except MissingInternalError:  # This count lacks the frames that gave no graph.
        return int(internal("utils", "counters")["stats"]["unique_graphs"])
