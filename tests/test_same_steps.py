"""diff and check compare steps only when both sides hold the same work."""

import pytest
from simulation import Run

LAYERS = 4


def layer(run, kernel=5):
    for name in ("norm", "linear", "gelu", "add"):
        run.compute(f"aten::{name}", kernel)


def eager(run, kernel=5):
    for _ in range(LAYERS):
        layer(run, kernel)


def graph(run, kernel=5):
    run.launch_graph([kernel] * 4 * LAYERS)


def fused(run):
    with run.op("Torch-Compiled Region: 0/0"):
        run.launch("triton_poi_fused_0", 20)


def script(folder, step, steps=10, name="run", **options):
    run = Run(stacks=False)
    for _ in range(steps):
        step(run, **options)
    return run.finish().write(folder / f"{name}{step.__name__}{steps}.json")


def step_metric(diff):
    return next((one for one in diff["metrics"] if one["name"] == "step_us"), None)


def test_guessed_layers_are_joined_into_the_other_runs_steps(hotstep, tmp_path):
    before, after = script(tmp_path, eager), script(tmp_path, graph)
    assert [len(hotstep.trace(path)["steps"]) for path in (before, after)] == [10 * LAYERS, 10]
    diff = hotstep.json("diff", before, after)
    step = step_metric(diff)
    assert step["before"] == pytest.approx(16 * 9.5, rel=0.05)
    assert step["after"] == pytest.approx(16 * 5.4, rel=0.05)
    assert any("count as one" in note for note in diff["notes"])
    assert "steps that only one run has" not in {part["name"] for part in diff["changes"]}
    assert hotstep.run("check", after, "--baseline", before).returncode == 0
    assert hotstep.run("check", before, "--baseline", after).returncode == 1


def test_a_saved_report_is_matched_the_same_way(hotstep, tmp_path):
    before, after = script(tmp_path, eager), script(tmp_path, graph)
    hotstep.text(before, "--json", "-o", saved := tmp_path / "saved.json")
    assert step_metric(hotstep.json("diff", saved, after)) == step_metric(hotstep.json("diff", before, after))


def test_steps_that_cannot_be_matched_are_unknown(hotstep, tmp_path):
    before, after = script(tmp_path, eager, kernel=50), script(tmp_path, fused)
    diff = hotstep.json("diff", before, after)
    assert step_metric(diff) is None
    assert any("time per step is unknown" in note for note in diff["notes"])
    done = hotstep.run("check", before, "--baseline", after)
    assert done.returncode == 1
    assert b"wall_us" in done.stdout
    assert b"time per step is unknown" in done.stderr


def test_more_of_the_same_guessed_steps_are_still_steps(hotstep, tmp_path):
    before, after = script(tmp_path, graph, 10), script(tmp_path, graph, 20, kernel=10)
    assert step_metric(hotstep.json("diff", before, after))["change_pct"] == pytest.approx(93, abs=5)
    assert hotstep.run("check", script(tmp_path, graph, 30), "--baseline", before).returncode == 0


def longer_graph(run):
    run.launch_graph([5] * 6 * LAYERS)


def test_a_step_that_grew_is_still_the_same_step(hotstep, tmp_path):
    before, after = script(tmp_path, graph, 10), script(tmp_path, longer_graph, 6)
    assert step_metric(hotstep.json("diff", before, after))["change_pct"] == pytest.approx(50, abs=5)
    assert hotstep.run("check", after, "--baseline", before).returncode == 1


def test_as_many_steps_of_another_kind_are_not_the_same_steps(hotstep, tmp_path):
    assert step_metric(hotstep.json("diff", script(tmp_path, eager, 10), script(tmp_path, graph, 10 * LAYERS))) is None
