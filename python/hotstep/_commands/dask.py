"""`hotstep report --dask`. It gets the address, then report's flags as --name=value, then `--` and the paths."""

import subprocess
import tempfile
import warnings
from pathlib import Path

from hotstep import _native
from hotstep._capture.errors import HotstepError, require, say
from hotstep._many import absolute, summaries_from

CONNECT_SECONDS = 10
FLAGS_FOR_WORKERS = (
    "step_marker",
    "phase",
    "strict",
    "peak_tflops",
    "peak_tbps",
    "max_memory",
    "project_steps",
    "as_recorded",
)


def main(arguments: list[str]) -> int:
    end = arguments.index("--")
    address, flags, paths = arguments[0], arguments[1:end], absolute(arguments[end + 1 :])
    require("distributed", "dask")
    from distributed import Client

    pairs = [(name[2:].replace("-", "_"), value) for name, _, value in (flag.partition("=") for flag in flags)]
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HotstepError(f"no Dask scheduler answers at {address}: {error}") from None
    with client, warnings.catch_warnings(record=True) as noted:
        if not client.nthreads():
            say(f"waiting for the cluster at {address} to get a worker")
        options = [pair for pair in pairs if pair[0] in FLAGS_FOR_WORKERS]
        summaries = summaries_from(client.get_executor(pure=False), paths, options)
    for warning in noted:
        say(str(warning.message))
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "summaries")).write_text("\n".join(summaries), encoding="utf-8")
        handed = [f"--summaries={file}"] if summaries else []
        return subprocess.run([_native.command(), "report", *flags, *handed, "--", *paths], check=False).returncode
