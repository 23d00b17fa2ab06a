"""Points every cache of torch.compile at a private folder."""

import os
import re
from pathlib import Path

FOLDER_VARIABLES = {"TORCHINDUCTOR_CACHE_DIR": "inductor", "TRITON_CACHE_DIR": "triton", "CUDA_CACHE_PATH": "cuda"}
# Each of these brings in what another process has compiled or learnt.
SHARING = re.compile(
    r"TORCHINDUCTOR_\w*REMOTE_CACHE|TORCH_COMPILE_JOB_ID|TORCH_CACHING_PRECOMPILE|TORCH_COMPILE_STICKY_PGO_KEY"
    r"|TORCH_DYNAMO_AUTOMATIC_DYNAMIC_REMOTE_PGO|TRITON_REMOTE_CACHE_BACKEND|TRITON_CACHE_MANAGER"
)


def environment_with_caches_in(folder: Path) -> dict[str, str]:
    # Precompiled C++ headers ignore Inductor's variable, and lie under the temporary folder.
    private = {name: folder / place for name, place in (FOLDER_VARIABLES | {"TMPDIR": "tmp"}).items()}
    for place in private.values():
        place.mkdir(exist_ok=True)
    kept = {name: value for name, value in os.environ.items() if not SHARING.fullmatch(name)}
    return kept | {name: str(place) for name, place in private.items()}
