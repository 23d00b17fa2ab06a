"""Every test that needs a GPU. `pytest -m gpu` collects only this file, so it imports no library but torch."""

import warnings

import hotstep as hs
import pytest
import sync_cases
import torch
import whatif_gpu
from test_bench import run_whatif_bench

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.release_only,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
]


@pytest.mark.parametrize("statement", [one for one in sync_cases.CASES if one != "torch.cuda.synchronize()"])
def test_it_agrees_with_torchs_own_count(statement):
    """torch does not see a device-wide synchronize, and counts more than one wait in some operators."""
    exec(statement, sync_cases.names())
    names = sync_cases.names()
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            exec(statement, names)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert any("synchronizing CUDA operation" in str(one.message) for one in seen) == (
        sync_cases.count_syncs(statement) > 0
    )


def test_real_gpu_traces_show_their_faults(hotstep, tmp_path):
    assert min(run_whatif_bench(tmp_path).values()) > 0
    for name, rule in (("scalar_read", "sync-in-loop"), ("eager_launches", "launch-bound")):
        faulty, fixed = (hotstep.json(tmp_path / f"{name}_{variant}.json.gz") for variant in ("faulty", "fixed"))
        assert len(faulty["trace"]["steps"]) == whatif_gpu.STEPS
        assert rule in {finding["rule"] for finding in faulty["findings"]}
        assert rule not in {finding["rule"] for finding in fixed["findings"]}


@pytest.mark.filterwarnings("error::hotstep.CaptureWarning")
def test_a_gpu_run_has_device_work_and_its_syncs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = torch.nn.Linear(512, 512).cuda()
    with hs.profile(model) as run:
        for _ in range(3):
            model(torch.ones(512, 512, device="cuda")).sum().item()
            run.step()
    trace = run.report(show=False).to_dict()["trace"]
    assert trace["device"]["busy_us"] > 0
    assert [(sync["op"], sync["count"], sync["in_loop"]) for sync in trace["syncs"]] == [("aten::item", 3, True)]
