import importlib.util
import sys


class HotstepError(RuntimeError):
    """Bad usage or unusable input. The message names the cause."""


class CaptureError(HotstepError):
    """Recording cannot be done as asked. The message names the cause."""


class CaptureWarning(UserWarning):
    """The recording lacks something that its report would need."""


def say(message: str) -> None:
    print(f"hotstep: {message}", file=sys.stderr, flush=True)


def is_missing(package: str) -> bool:
    return sys.modules.get(package) is None and (package in sys.modules or importlib.util.find_spec(package) is None)


def not_installed(package: str, extra: str) -> str:
    return f"this needs {package}, which is not installed; install the extra hotstep[{extra}]"


def require(package: str, extra: str | None = None) -> None:
    """`extra` installs it, where that has another name than the package."""
    if is_missing(package):
        raise CaptureError(not_installed(package, extra or package))
