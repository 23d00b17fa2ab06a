"""Holistic Trace Analysis doing the nearest thing to a report: load, busy and idle time, and time by kernel."""

import sys
from pathlib import Path

from hta.trace_analysis import TraceAnalysis

if __name__ == "__main__":
    path = Path(sys.argv[1]).resolve()
    analysis = TraceAnalysis(trace_files={0: str(path)}, trace_dir=str(path.parent))
    print(analysis.get_temporal_breakdown(visualize=False))
    print(analysis.get_gpu_kernel_breakdown(visualize=False)[0])
