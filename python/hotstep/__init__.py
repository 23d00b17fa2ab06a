"""hotstep says why a PyTorch run is slow, at which line, and what a fix is worth.

This package records runs. The analysis is the native `hotstep` command, which it installs. Importing it needs no torch.
"""

from importlib.metadata import version as _version

from hotstep import testing
from hotstep._audit.result import Audit, audit
from hotstep._capture.errors import CaptureError, CaptureWarning
from hotstep._capture.run import Run, annotate, profile
from hotstep._native import Report

__version__ = _version("hotstep")
__all__ = [
    "Audit",
    "CaptureError",
    "CaptureWarning",
    "Report",
    "Run",
    "__version__",
    "annotate",
    "audit",
    "profile",
    "testing",
]
