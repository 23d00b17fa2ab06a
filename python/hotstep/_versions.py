"""Compares libraries with the minimums that the package declares."""

import re
import sys
from importlib import metadata


def release(version: str) -> tuple[int, ...]:
    """Its leading numbers, as three: 2.3 and 2.3.0a0+cpu both give (2, 3, 0)."""
    numbers = re.match(r"\d+(\.\d+)*", version)
    return (*map(int, numbers[0].split(".") if numbers else ()), 0, 0, 0)[:3]


def _minimums() -> dict[str, str]:
    try:
        declared = "\n".join(metadata.requires("hotstep") or ())
    except metadata.PackageNotFoundError:
        return {}
    return dict(re.findall(r"^(\w+)(?:\[\w+\])? ?>=([\d.]+)", declared, re.MULTILINE))


def too_old(*packages: str) -> str | None:
    """What to tell the user, if any of these is loaded and is older than its minimum."""
    minimums = _minimums()
    loaded = {name: str(getattr(sys.modules.get(name), "__version__", "")) for name in packages if name in minimums}
    old = {name: version for name, version in loaded.items() if version and release(version) < release(minimums[name])}
    needs = [f"{name} {minimums[name]} or newer (not {version})" for name, version in old.items()]
    return f"this needs {' and '.join(needs)}" if needs else None
