"""A light trace gives the times, and its twin with stacks the names."""

import pytest
from folders import facts, write_run
from programs import blocks, both, busy, peek, pipeline, training


def walking(time, **options):
    return pipeline(labels=True, in_scheduler=peek(), tail=busy("app.py(9): walk", time), **options)


def test_python_work_is_named_by_one_trace_and_priced_by_the_other(hotstep, tmp_path):
    light = walking(3000, stacks=False)
    report = hotstep.json(write_run(tmp_path / "run", {"light": light, "stacks": walking(11_000, seed=1)}))
    (finding,) = (one for one in report["findings"] if one["rule"] == "host-overhead")
    assert finding["site"]["function"] == "walk"
    assert finding["saving_us"] == pytest.approx(light.now - walking(0).now, rel=0.02)
    assert report["trace"]["wall_us"] == pytest.approx(light.now, abs=1)
    assert report["trace"]["syncs"][0]["site"]["function"] == "peek"
    assert report["runs"][0]["overhead_pct"] == pytest.approx(100 * (light.now / 40_000 - 1), abs=0.01)
    assert hotstep.json("whatif", tmp_path / "run", *finding["whatif"])["saving_us"] == finding["saving_us"]


def test_graph_kernels_get_their_operator_from_the_pass_without_graphs(hotstep, tmp_path):
    def eagerly(run, step):
        with run.frame("net/block.py(40): forward"):
            run.compute("aten::mm", 400, kernel="graph_node_kernel")

    def rest(run, step):
        blocks(run)

    light = pipeline(stacks=False, model=both(lambda run, step: run.launch_graph([400]), rest))
    folder = write_run(tmp_path / "run", {"light": light, "stacks": pipeline(labels=True, model=both(eagerly, rest))})
    (kernel,) = (one for one in hotstep.trace(folder)["kernels"] if one["name"] == "graph_node_kernel")
    assert (kernel["longest_from"]["op"], kernel["longest_from"]["site"]["function"]) == ("aten::mm", "forward")


def test_other_work_lends_no_names(hotstep, tmp_path):
    other = training(steps=1, backward=lambda run: None)
    report = hotstep.json(write_run(tmp_path / "run", {"light": pipeline(stacks=False), "stacks": other}))
    assert [warning["code"] for warning in report["warnings"]] == ["not-joined"]
    assert (report["trace"]["joined_pct"], report["trace"]["recorded"]["stacks"]) == (None, False)


def test_a_lost_twin_leaves_the_light_report(hotstep, tmp_path):
    folder = write_run(tmp_path / "run", {"light": pipeline(stacks=False), "stacks": pipeline(labels=True)})
    (folder / "demo_eager.stacks.json").unlink()
    report = hotstep.json(folder)
    assert ([warning["code"] for warning in report["warnings"]], len(report["trace"]["steps"])) == (["not-joined"], 4)


def benchmark(hotstep, folder, before, after, *, interleaved):
    comparison = {"against": facts("compile", after, first=31.0), "interleaved": interleaved}
    write_run(folder, {}, pipeline=facts(calls=before, first=1.0), benchmark=comparison)
    return hotstep.json(folder)["runs"][0]["benchmark"]["change"]


def test_turns_find_a_small_gain_that_drift_would_hide(hotstep, tmp_path):
    before, after = [1.0, 1.1, 0.9, 1.2, 0.8], [0.995, 1.094, 0.896, 1.195, 0.795]
    paired = benchmark(hotstep, tmp_path, before, after, interleaved=True)
    # The differences have a mean of -5 ms and a standard error of 0.316 ms; t is 2.776 for five of them.
    assert [paired[key] for key in ("change_pct", "low_pct", "high_pct")] == pytest.approx(
        [-0.5, -0.588, -0.412], abs=1e-3
    )
    assert (paired["beyond_noise"], paired["pays_after_calls"]) == (True, 6001)
    apart = benchmark(hotstep, tmp_path, before, after, interleaved=False)
    assert (apart["beyond_noise"], apart["pays_after_calls"]) == (False, None)


def test_one_call_of_each_has_no_interval(hotstep, tmp_path):
    change = benchmark(hotstep, tmp_path, [1.0], [0.5], interleaved=True)
    assert (change["change_pct"], change["low_pct"], change["beyond_noise"]) == (-50, None, False)
