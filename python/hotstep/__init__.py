"""hotstep says why a PyTorch run is slow. The analysis is the native `hotstep` command that this package installs."""

from importlib.metadata import version as _version

__version__ = _version("hotstep")
__all__ = ["__version__"]
