"""Traces that the installed torch and diffusers really record."""

import pytest
import tiny_pipeline
import torch
from torch.profiler import ProfilerActivity, profile, record_function, schedule

pytestmark = pytest.mark.release_only


def test_the_demo_pipeline(hotstep, tmp_path):
    path = tmp_path / "demo.json.gz"
    tiny_pipeline.record(path)
    report = hotstep.json(path)
    trace = report["trace"]
    assert report["warnings"] == []
    assert (trace["verdict"]["kind"], trace["steps_found_by"], len(trace["steps"])) == (
        "host-only",
        "scheduler-frames",
        4,
    )
    calls = {phase["name"]: phase["calls"] for phase in trace["phases"]}
    assert [calls[name] for name in ("prompt encoding", "denoiser", "scheduler", "VAE")] == [1, 4, 4, 1]
    assert (trace["device"]["busy_us"], trace["device"]["idle_us"]) == (None, None)
    assert trace["memory"][0]["peak_bytes"] > 0
    cost = trace["profiler_cost"]
    assert cost["taken_out"]
    assert min(cost["python_calls_us"], cost["operators_us"]) > 0
    assert cost["low_us"] < cost["unprofiled_us"] < cost["high_us"] < trace["wall_us"]
    text = hotstep.text(path)
    assert "aten::addmm" in {row["name"] for row in trace["operators"]}
    assert max(trace["operators"], key=lambda row: row["self_us"])["name"] in text
    assert "outside operators" in text


@pytest.mark.parametrize("exporter", [{}, {"use_python_export": True}])
def test_a_training_loop_agrees_with_torchs_own_totals(hotstep, tmp_path, exporter):
    model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU(), torch.nn.Linear(8, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    with profile(
        activities=[ProfilerActivity.CPU], schedule=schedule(wait=0, warmup=1, active=3, repeat=1)
    ) as profiler:
        for _ in range(4):
            with record_function("loss"):
                loss = model(torch.ones(4, 8)).sum()
            loss.backward()
            optimizer.step()
            profiler.step()
    profiler.export_chrome_trace(str(tmp_path / "t.json"), **exporter)

    trace = hotstep.trace(tmp_path / "t.json")
    assert (trace["steps_found_by"], len(trace["steps"])) == ("profiler-step", 3)
    theirs = {row.key: row for row in profiler.key_averages()}
    addmm = next(row for row in trace["operators"] if row["name"] == "aten::addmm")
    assert addmm["calls"] == theirs["aten::addmm"].count == 6
    assert addmm["self_us"] == pytest.approx(theirs["aten::addmm"].self_cpu_time_total, abs=0.01)
    label = next(node for node in trace["labels"] if node["name"] == "loss")
    assert label["total_us"] == pytest.approx(theirs["loss"].cpu_time_total, abs=0.01)
    assert {phase["name"]: phase["calls"] for phase in trace["phases"]}["backward"] == 3


def test_an_export_that_torch_itself_breaks(hotstep, tmp_path):
    with profile(activities=[ProfilerActivity.CPU]) as profiler:
        profiler.add_metadata_json("note", 'not "json" {')
        torch.ones(3).sum()
    profiler.export_chrome_trace(str(tmp_path / "t.json"))
    report = hotstep.json(tmp_path / "t.json")
    assert [warning["code"] for warning in report["warnings"]] == ["broken-metadata"]
    assert "aten::sum" in {row["name"] for row in report["trace"]["operators"]}
