"""A finished report, which keeps no trace in memory."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hotstep._capture.errors import CaptureError, HotstepError
from hotstep._engine import Engine


class Report:
    """The analysis of one trace. `str()` gives the text."""

    def __init__(self, trace: Path, flags: Sequence[str]) -> None:
        self._name = trace.name
        engine = Engine()
        try:
            engine.ask("open", *flags, "--", trace)
        except HotstepError as error:
            raise CaptureError(str(error)) from None
        self._text = engine.ask("warnings") + engine.ask("text")
        self._json = engine.ask("json")

    def to_dict(self) -> dict[str, Any]:
        """What `hotstep report --json` prints."""
        result: dict[str, Any] = json.loads(self._json)
        return result

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"<hotstep report on {self._name}>"
