"""Typed views of the native command's JSON. docs/json.md gives the meaning of each field."""

import dataclasses
from dataclasses import dataclass
from typing import Any, TypeVar

Result = TypeVar("Result")


@dataclass(frozen=True)
class Site:
    file: str
    line: int
    function: str | None
    exact: bool

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: str
    title: str
    site: Site | None
    evidence: str
    observed_us: float | None
    saving_us: float | None
    whatif: list[str] | None
    fix: str


def build(kind: type[Result], values: dict[str, Any]) -> Result:
    chosen = {field.name: values[field.name] for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
    if chosen.get("site") is not None:
        chosen["site"] = build(Site, chosen["site"])
    return kind(**chosen)
