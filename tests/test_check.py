import json

import logs
import pytest
from folders import write_run
from programs import blocks, peek, pipeline


def over(hotstep, *arguments, **options):
    done = hotstep.run("check", *arguments, "--json", **options)
    names = [one["metric"] for one in json.loads(done.stdout)["checks"] if not one["ok"]]
    assert done.returncode == (1 if names else 0)
    return names


@pytest.mark.parametrize(
    ("metric", "holds", "fails"),
    [
        ("step_us", "11ms", "9000"),
        ("step_time", "0.011s", "9 ms"),
        ("idle_pct", "5%", "0"),
        ("syncs_in_loop", "4", "3"),
        ("kernels_per_step", "41", "40"),
        ("peak_memory_bytes", "1.1GiB", "1e9"),
    ],
)
def test_each_limit_can_hold_and_fail(hotstep, metric, holds, fails):
    run = pipeline(tail=peek(), head=lambda run, step: run.allocate(8))
    assert over(hotstep, run, "--max", f"{metric}={holds}") == []
    (name,) = over(hotstep, run, "--max", f"{metric}={fails}", "--max", "wall_us=1min")
    assert name in hotstep.run("check", run, "--max", f"{metric}={fails}").stdout.decode().splitlines()[0]


@pytest.mark.parametrize(("metric", "value"), [("graph_breaks", 1), ("recompiles", 1), ("compile_s", 24)])
def test_limits_on_a_compile(hotstep, metric, value):
    log = logs.STRUCTURED.encode()
    assert over(hotstep, "-", "--max", f"{metric}={value}", input=log) == []
    assert over(hotstep, "-", "--max", f"{metric}={value - 1}", input=log) == [metric]


def test_limits_from_a_file_yield_to_flags(hotstep, tmp_path):
    (file := tmp_path / "limits.toml").write_text('[max]\nsyncs_in_loop = 0\nstep_time = "9ms" # tight\n')
    assert over(hotstep, pipeline(tail=peek()), "--limits", file) == ["step_us", "syncs_in_loop"]
    assert over(hotstep, pipeline(tail=peek()), "--limits", file, "--max", "step_us=1s") == ["syncs_in_loop"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [("[max\n", "line 1"), ("[max]\nspeed = 1", "no metric 'speed'"), ("syncs = true", "a number"), ("", "nothing")],
)
def test_a_bad_limit_file_is_refused(hotstep, tmp_path, content, cause):
    (file := tmp_path / "limits.toml").write_text(content)
    assert cause in hotstep.refusal("check", pipeline(), "--limits", file)


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ("speed=1", "no metric 'speed'"),
        ("syncs", "METRIC=VALUE"),
        ("syncs=nan", "must be a number"),
        ("syncs=-1", "0 or more"),
        ("step_us=3GiB", "unit"),
        ("step_time=250", "needs a unit"),
        ("peak_memory_bytes=1", "cannot show"),
        ("graph_breaks=0", "cannot show"),
    ],
)
def test_what_cannot_be_checked_never_passes(hotstep, limit, cause):
    assert cause in hotstep.refusal("check", pipeline(), "--max", limit)


def test_a_trace_that_could_hide_the_fault_never_passes(hotstep):
    blind = pipeline(tail=peek())
    blind.events = [event for event in blind.events if event["cat"] in ("cpu_op", "python_function")]
    assert "cannot show" in hotstep.refusal("check", blind, "--max", "syncs_in_loop=0")
    cut = hotstep.path(pipeline(steps=8)).read_bytes()[:-50_000]
    assert "incomplete" in hotstep.refusal("check", "-", "--max", "wall_us=1min", input=cut)
    assert "cannot show" in hotstep.refusal("check", "-", "--max", "recompiles=0", input=logs.AUTOTUNE.encode())


@pytest.mark.parametrize("saved", [False, True])
def test_a_baseline_allows_five_percent(hotstep, tmp_path, saved):
    def slower(share):
        return pipeline(model=lambda run, step: blocks(run, kernel=400 * (1 + share)))

    baseline = slower(0).write(tmp_path / "baseline")
    if saved:
        baseline.write_text(hotstep.text(baseline, "--json"))
    assert over(hotstep, slower(0.04), "--baseline", baseline) == []
    assert over(hotstep, slower(0.08), "--baseline", baseline) == ["wall_us", "step_us", "busy_us"]
    assert over(hotstep, slower(0.08), "--baseline", baseline, "--tolerance", "10%") == []
    assert over(hotstep, pipeline(steps=9), "--baseline", baseline) == []
    assert "syncs_in_loop" in over(hotstep, pipeline(tail=peek()), "--baseline", baseline)
    assert "in common" in hotstep.refusal("check", "-", "--baseline", baseline, input=logs.STRUCTURED.encode())


def test_a_baseline_is_scaled_to_the_steps_and_can_come_through_a_pipe(hotstep):
    def against(baseline, run):
        return over(hotstep, run, "--baseline", "-", input=hotstep.text(baseline, "--json").encode())

    def sync_in(steps):
        return lambda run, step: peek()(run, step) if step in steps else None

    assert against(pipeline(), pipeline(steps=5, after=lambda run, _: run.compute("aten::mm", 9000))) == ["wall_us"]
    assert against(pipeline(steps=40, tail=sync_in({1, 9, 19, 29})), pipeline(tail=peek())) == ["syncs_in_loop"]
    assert against(pipeline(steps=40, tail=sync_in({0})), pipeline(tail=sync_in({0}))) == []


def test_lost_kernels_and_unread_traces_never_pass(hotstep, tmp_path):
    run = pipeline()
    run.events = [event for event in run.events if event["name"] != "addmm_kernel"]
    assert "lost-kernels" in hotstep.refusal("check", run, "--max", "kernels_per_step=30")
    assert over(hotstep, run, "--max", "syncs_in_loop=0") == []
    pipeline(tail=peek()).write(tmp_path / "z.json")
    assert "several runs" in hotstep.refusal("check", tmp_path, "--max", "syncs_in_loop=0")


def test_a_fault_on_any_rank_of_an_audit_or_a_compile_fails(hotstep, tmp_path):
    (folder := tmp_path / "run").mkdir()
    recompile = logs.metrics(1) + logs.metrics(1, frame=(0, 1))
    for rank, (syncs, log) in enumerate([(2, recompile), (0, logs.metrics(9))]):
        site = {"file": "a.py", "line": 1, "count": syncs, "blocks": True, "in_loop": True}
        (folder / f"{rank}.log").write_text(log)
        for name, section in {
            "audit": {"complete": True, "device_calls": 9, "steps": 2, "sites": [site]},
            "compile_profile": {"complete": True, "cache": "cold", "files": [f"{rank}.log"]},
        }.items():
            manifest = {"format": "hotstep-run", "version": 1, "rank": rank, "options": {"name": name}, name: section}
            (folder / f"manifest.{name}.rank{rank}.json").write_text(json.dumps(manifest))
    limits = ["--max", "syncs_in_loop=1", "--max", "recompiles=0", "--max", "compile_s=8"]
    assert over(hotstep, folder, *limits) == ["syncs_in_loop", "recompiles", "compile_s"]
    assert hotstep.json(folder)["compile"]["recompiles"][0]["cost_s"] == 1


def test_of_several_pipelines_one_must_be_chosen(hotstep, tmp_path):
    write_run(tmp_path / "run", {"light": pipeline(tail=peek())}, "a")
    folder = write_run(tmp_path / "run", {"light": pipeline()}, "b")
    assert "several runs" in hotstep.refusal("check", folder, "--max", "syncs_in_loop=0")
    assert "several runs" in hotstep.refusal("check", pipeline(), "--baseline", folder)
    assert over(hotstep, folder / "manifest.a.json", "--max", "syncs_in_loop=0") == ["syncs_in_loop"]


def test_a_damaged_baseline_is_named(hotstep, tmp_path):
    (baseline := tmp_path / "cut.json").write_bytes(hotstep.path(pipeline()).read_bytes()[:-200])
    assert b"[cut-short]: the baseline" in hotstep.run("check", pipeline(), "--baseline", baseline).stderr


def test_the_step_that_is_checked_is_the_one_reported(hotstep):
    run = pipeline(model=lambda run, step: blocks(run, kernel=400 + 10 * step))
    steps = sorted(one["wall_us"] for one in hotstep.trace(run)["steps"])
    (check,) = hotstep.json("check", run, "--max", "step_us=1s")["checks"]
    assert check["value"] == pytest.approx((steps[1] + steps[2]) / 2, abs=0.01)
