"""A report leads with the run that the user cares about: a steady step, and a call of the real length."""

import re

import pytest
from folders import facts, write_run
from programs import blocks, both, busy, peek, pipeline, rank_run, training
from simulation import Run

SET_UP = busy("a.py(1): set_up", 14_000)
EACH_STEP = both(peek(), busy("a.py(9): log", 700))


def tiny_kernels(run, step):
    for _ in range(200):
        run.compute("aten::mul", 2)


def bounds(hotstep, run):
    trace = hotstep.trace(run)
    return trace["step_verdict"], trace["verdict"]["kind"]


def test_work_before_the_loop_does_not_decide_what_bounds_a_step(hotstep):
    run = pipeline(before=SET_UP)
    assert bounds(hotstep, run) == ("device-bound", "mixed")
    step, whole = hotstep.text(run).splitlines()[:2]
    assert step.startswith("Device-bound in a steady step")
    assert whole.startswith("Mixed over the whole run")
    report = hotstep.json(run)
    assert "does not recur with each step" in report["trace"]["verdict"]["summary"]
    assert [one["rule"] for one in report["findings"]] == ["host-overhead", "device-bound"]


def test_each_bound_of_a_step(hotstep):
    assert bounds(hotstep, pipeline(model=tiny_kernels))[0] == "host-bound"
    assert bounds(hotstep, training(load=60_000))[0] == "input-bound"
    assert bounds(hotstep, pipeline(tail=peek(then=2500)))[0] == "mixed"
    assert (
        bounds(hotstep, pipeline(tail=lambda run, step: run.launch("ncclKernel_AllReduce", 9000)))[0]
        == "communication-bound"
    )
    assert (
        bounds(hotstep, pipeline(tail=lambda run, step: run.copy("HtoD (Pinned -> Device)", 200 << 20)))[0]
        == "copy-bound"
    )


def test_a_backlog_does_not_hide_a_host_that_is_slower_than_the_device(hotstep):
    def run(steps):
        return pipeline(steps=steps, before=lambda run, step: blocks(run, 100), tail=busy("a.py(1): log", 18_000))

    assert bounds(hotstep, run(4)) == ("host-bound", "device-bound")
    assert bounds(hotstep, run(60)) == ("host-bound", "host-bound")
    report = hotstep.json(run(4), "--project-steps", 60)
    assert report["trace"]["replay"]["projection"]["wall_us"] == pytest.approx(run(60).now, rel=0.02)
    assert "device-bound" not in {one["rule"] for one in report["findings"]}


def test_no_steps_give_no_step_verdict(hotstep):
    run = Run()
    run.compute("aten::mm", 5000)
    assert bounds(hotstep, run.finish()) == (None, "device-bound")


def graded(report):
    return [(one["site"]["function"], one["severity"]) for one in report["findings"] if one["rule"] == "host-overhead"]


def test_a_projection_ranks_and_grades(hotstep):
    path = hotstep.path(pipeline(before=SET_UP, tail=EACH_STEP))
    assert graded(hotstep.json(path)) == [("set_up", "high"), ("log", "medium")]
    assert graded(hotstep.json(path, "--project-steps", 100)) == [("log", "medium"), ("set_up", "low")]
    text = " ".join(hotstep.text(path, "--project-steps", 100).split())
    assert "a fix would save in a call of 100 steps" in text
    assert "At 100 steps a call would take 1.09 s" in text


def test_ranks_are_graded_by_the_projection_too(hotstep, tmp_path):
    def once(run, step):
        return busy("a.py(1): set_up", 9000)(run, step) if step == 0 else None

    paths = [rank_run(rank, world=2, tail=once).write(tmp_path / f"{rank}.json") for rank in range(2)]
    assert ("set_up", "high") in graded(hotstep.json(*paths))
    assert ("set_up", "low") in graded(hotstep.json(*paths, "--project-steps", 100))


@pytest.mark.parametrize(
    ("usual", "flags", "steps"), [(28, [], 28), (28, ["--project-steps", 9], 9), (4, [], None), (None, [], None)]
)
def test_a_pipeline_run_is_projected_to_its_usual_steps(hotstep, tmp_path, usual, flags, steps):
    noted = facts() | {"usual_steps": usual, "set_up": {"num_steps": 4}}
    folder = write_run(tmp_path / "run", {"light": pipeline(before=SET_UP)}, pipeline=noted)
    for projection in (
        hotstep.trace(folder, *flags)["replay"]["projection"],
        hotstep.json("whatif", folder, *flags)["projection"],
    ):
        assert (projection or {}).get("steps") == steps
    assert ("this pipeline's default" in " ".join(hotstep.text(folder, *flags).split())) == (steps == 28)


def test_a_single_step_is_not_projected_unasked(hotstep, tmp_path):
    folder = write_run(tmp_path / "run", {"light": pipeline(steps=1)}, pipeline=facts() | {"usual_steps": 28})
    assert hotstep.trace(folder)["replay"]["projection"] is None


def test_what_saves_nothing_comes_last_and_the_numbers_have_no_holes(hotstep):
    hidden = both(*(busy(f"a.py({line}): hidden_{line}", 250) for line in range(1, 9)))
    run = pipeline(tail=both(hidden, lambda run, step: run.allocate(64 << 20, address=step + 1)))
    assert [one["rule"] for one in hotstep.json(run)["findings"]] == [
        "memory-growth",
        "device-bound",
        *["host-overhead"] * 8,
    ]
    small = both(*(busy(f"a.py({line}): small_{line}", 600) for line in range(1, 9)))
    for shown in (run, pipeline(before=small)):
        for flags in ([], ["--verbose"]):
            numbers = re.findall(r"^ +(\d+)\. \w", hotstep.text(shown, *flags), re.MULTILINE)
            assert list(map(int, numbers)) == list(range(1, len(numbers) + 1))


@pytest.mark.parametrize("period", [2, 3])
def test_work_in_some_steps_recurs(hotstep, period):
    def run(steps, time=30_000):
        preview = both(peek(), busy("a.py(1): preview", time))
        return pipeline(steps=steps, tail=lambda run, step: preview(run, step) if step % period == 0 else None)

    report = hotstep.json(run(13), "--project-steps", 61)
    assert report["trace"]["step_verdict"] == "host-bound"
    assert report["trace"]["replay"]["projection"]["wall_us"] == pytest.approx(run(61).now, rel=0.03)
    (finding,) = (one for one in report["findings"] if one["rule"] == "host-overhead")
    assert finding["projected_saving_us"] == pytest.approx(run(61).now - run(61, 0).now, rel=0.03)


def test_one_slow_step_does_not_recur(hotstep):
    once = both(peek(), busy("a.py(1): save", 60_000))
    run = pipeline(steps=9, tail=lambda run, step: once(run, step) if step == 5 else None)
    assert bounds(hotstep, run) == ("device-bound", "host-bound")
