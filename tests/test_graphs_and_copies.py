"""The prices of CUDA graphs and pinned memory, against the same program simulated with the change made."""

import pytest
from programs import calls, pipeline, training
from simulation import Run

PAGEABLE, PINNED = "HtoD (Pageable -> Device)", "HtoD (Pinned -> Device)"


def eager(run, count=100):
    for index in range(count):
        run.compute(f"aten::op{index}", 2)


def graph(run, count=100):
    run.launch_graph([2] * count)


def script(model, between=lambda run: None, steps=20):
    """No stacks, no labels, and a synchronize at the end."""
    run = Run(stacks=False)
    for _ in range(steps):
        model(run)
        between(run)
    run.synchronize()
    return run.finish()


def finding(hotstep, run, rule):
    path = hotstep.path(run)
    (found,) = (one for one in hotstep.json(path)["findings"] if one["rule"] == rule)
    assert hotstep.json("whatif", path, *found["whatif"])["saving_us"] == found["saving_us"]
    return found


def test_a_plain_script_is_priced_by_its_steps(hotstep):
    found = finding(hotstep, script(eager), "launch-bound")
    assert found["whatif"] == ["--graph", "@steps"]
    assert found["saving_us"] == pytest.approx(script(eager).now - script(graph).now, rel=0.03)
    assert "sync" not in found["fix"]


def test_a_plain_script_with_no_telling_steps_is_priced_whole(hotstep):
    def pairs(run):
        for _ in range(50):
            run.compute("aten::add_", 2)
            run.compute("aten::mul_", 2)

    found = finding(hotstep, script(pairs), "launch-bound")
    assert found["whatif"] == ["--graph", "@run"]
    assert found["saving_us"] == pytest.approx(script(pairs).now - script(graph).now, rel=0.03)
    assert "sync" not in found["fix"]


def on_host(run):
    for name in ("aten::randperm", "aten::stack"):
        with run.op(name):
            run.work(150)


def load_batch(run):
    with run.label("load_batch"):
        run.work(400)


@pytest.mark.parametrize(
    "obstacle",
    [Run.item, on_host, load_batch, lambda run: run.work(900), lambda run: run.to(PAGEABLE, 8 << 20, blocking=False)],
    ids=["a sync", "operators on the host", "a short loader", "other Python", "a pageable copy"],
)
@pytest.mark.parametrize("label", ["ProfilerStep#", "train_step"])
def test_a_graph_gets_no_credit_for_what_it_cannot_hold(hotstep, obstacle, label):
    def run(half):
        run = Run(stacks=False)
        for step in range(10):
            with run.label(f"{label}{step}"):
                half(run)
                obstacle(run)
                half(run)
                run.synchronize()
        return run.finish()

    result = hotstep.json("whatif", run(eager), "--graph", label)
    # The simulator submits a graph in less time than real drivers do, which the replay follows.
    assert 0.85 < result["saving_us"] / (run(eager).now - run(graph).now) <= 1
    assert any("split at 10 syncs" in note for note in result["notes"]) == (obstacle is Run.item)


def test_a_graph_and_the_loader_do_not_claim_the_same_idle_time(hotstep):
    def backward(run):
        for _ in range(600):
            run.work(60)
            run.compute("aten::mul", 15)

    path = hotstep.path(training(steps=6, load=12_000, backward=backward))
    report = hotstep.json(path)
    savings = {one["rule"]: one["saving_us"] for one in report["findings"]}
    idle = report["trace"]["device"]["idle_us"]
    assert savings["launch-bound"] + savings["input-pipeline"] <= idle
    assert report["trace"]["replay"]["combined"]["saving_us"] == pytest.approx(idle, rel=0.05)


def test_the_device_bound_limit_is_below_what_graphs_reach(hotstep):
    trace = hotstep.trace(script(eager))
    assert trace["device"]["busy_us"] <= trace["replay"]["device_bound_limit_us"] <= script(graph).now


@pytest.mark.parametrize("way", ["HtoD ({} -> Device)", "DtoH (Device -> {})"])
def test_a_single_large_pageable_copy_is_priced(hotstep, way):
    def run(memory, rate):
        copy = calls("a.py(1): move", lambda run: run.to(way.format(memory), 256 << 20, gigabytes_per_second=rate))
        run = pipeline(before=copy)
        run.metadata["deviceProperties"][0]["name"] = "NVIDIA H100 80GB HBM3"
        return run

    found = finding(hotstep, run("Pageable", 8), "pageable-copy")
    assert found["saving_us"] == pytest.approx(run("Pageable", 8).now - run("Pinned", 48).now, rel=0.01)
    assert "assumes 48 GB/s" in found["evidence"]
    assert "if the link is no faster" in found["evidence"]


def test_the_traces_own_pinned_copies_give_the_rate(hotstep):
    def run(kind, rate):
        slow = calls("a.py(1): batch", lambda run: run.to(kind, 64 << 20, gigabytes_per_second=rate))
        return training(end=slow, backward=lambda run: run.to(PINNED, 8 << 20, gigabytes_per_second=11))

    found = finding(hotstep, run(PAGEABLE, 5), "pageable-copy")
    assert found["saving_us"] == pytest.approx(run(PAGEABLE, 5).now - run(PINNED, 11).now, rel=0.01)
    assert "this trace's pinned copies" in found["evidence"]


def test_slow_first_launches_are_module_loads_and_only_they_are_priced(hotstep):
    def run(load):
        def model(run, step):
            for index in range(60):
                run.launch(f"kernel_{index % 6}", 2, cost=load if step == 0 and index < 6 else 4)

        return pipeline(model=model)

    found = finding(hotstep, run(3000), "cold-start")
    assert "6 lazy module loads" in found["evidence"]
    assert found["saving_us"] == pytest.approx(run(3000).now - run(4).now, rel=0.02)
