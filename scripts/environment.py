"""Makes an environment with hotstep's wheel, all its extras and pytest. Python and a CPU torch are conda-forge's."""

import argparse
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

CONDAS = ("micromamba", "mamba", "conda")
# The oldest torch, pyarrow and pandas were built for NumPy 1, and do not all say so.
UNDECLARED_LIMITS = ["numpy<2"]


def metadata_of(wheel: Path) -> str:
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (one for one in archive.namelist() if one.endswith(".dist-info/METADATA"))
        return archive.read(name).decode().partition("\n\n")[0]


def minimums(metadata: str) -> dict[str, str]:
    found = re.findall(r"^Requires-Dist: ([\w-]+)(?:\[.*?\])? ?(?:>=([\d.]+))?", metadata, re.MULTILINE)
    if unbounded := [name for name, least in found if not least and name != "hotstep"]:
        sys.exit(f"pyproject.toml declares no minimum for {', '.join(unbounded)}")
    (python,) = re.findall(r"^Requires-Python: >=([\d.]+)", metadata, re.MULTILINE)
    return {"python": python} | {name: least for name, least in found if least}


def create(folder: Path, packages: list[str]) -> None:
    """Keeps an environment that was made from the same list."""
    stamp = folder / "made-from.txt"
    if stamp.is_file() and stamp.read_text().split() == packages:
        return
    conda = next(filter(shutil.which, CONDAS), None)
    if conda is None:
        sys.exit(f"this needs one of {', '.join(CONDAS)} on the PATH, to install another Python")
    if stamp.is_file():
        shutil.rmtree(folder)
    where = ["--prefix", str(folder), "--override-channels", "--channel", "conda-forge"]
    subprocess.run([conda, "create", "--yes", "--quiet", *where, *packages], check=True)
    stamp.write_text("\n".join(packages))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("--python", help="this Python and the newest libraries (default: the oldest declared of each)")
    flags = parser.parse_args()
    folder, metadata = flags.folder.resolve(), metadata_of(flags.wheel)
    if flags.python:
        packages, pins = [f"python={flags.python}", "pytorch=*=cpu*"], []
    else:
        least = minimums(metadata)
        packages = [f"python={least.pop('python')}", f"pytorch=={least.pop('torch')}=cpu*", *UNDECLARED_LIMITS]
        pins = [*(f"{name}=={version}" for name, version in least.items()), *UNDECLARED_LIMITS]
    create(folder, [*packages, "pip"])
    extras = ",".join(re.findall(r"^Provides-Extra: (\S+)", metadata, re.MULTILINE))
    install = [str(folder / "bin/python"), "-m", "pip", "install", "--quiet"]
    subprocess.run([*install, "--force-reinstall", "--no-deps", flags.wheel], check=True)
    subprocess.run([*install, f"{flags.wheel}[{extras}]", *pins, "pytest", "pytest-timeout"], check=True)


if __name__ == "__main__":
    main()
