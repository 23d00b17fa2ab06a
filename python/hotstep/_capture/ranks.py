"""Which of a job's processes this is."""

import os
import sys

RANK_VARIABLES = {"RANK": "WORLD_SIZE", "OMPI_COMM_WORLD_RANK": "OMPI_COMM_WORLD_SIZE", "SLURM_PROCID": "SLURM_NTASKS"}


def rank_and_world_size() -> tuple[int | None, int | None]:
    """Both are None for a process that runs alone."""
    distributed = sys.modules.get("torch.distributed")
    if distributed is not None and distributed.is_available() and distributed.is_initialized():
        size = distributed.get_world_size()
        return (distributed.get_rank(), size) if size > 1 else (None, None)
    for rank_variable, size_variable in RANK_VARIABLES.items():
        rank, size = os.environ.get(rank_variable, ""), os.environ.get(size_variable, "")
        if rank.isdigit():
            return (None, None) if size == "1" else (int(rank), int(size) if size.isdigit() else None)
    return None, None
